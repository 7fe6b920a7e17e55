"""`tocsin quake`: earthquake warning models, from accelerograms to a run."""
