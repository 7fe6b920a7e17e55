"""Gets each alarm change to each recipient: in what order, how often, and across a restart."""
