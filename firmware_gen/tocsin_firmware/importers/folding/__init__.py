"""Folds the preprocessing in front of an estimator into its thresholds and weights."""
