"""Scoring a fitted model: predictions, metrics and stress tests. Nothing here fits a model."""
