"""Importers for scikit-learn's estimators and transformers."""
