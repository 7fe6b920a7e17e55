"""The commands of the starter model: fit it on many rivers, and set it up for a new site."""
