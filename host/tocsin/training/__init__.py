"""Training: `train` reads the files, picks the task, cross-validates models and saves a run."""
