"""Each kind of alarm, the operator's side of it, and what is said when it changes."""
