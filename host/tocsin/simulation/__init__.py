"""Simulated records, a simulated serial sensor, and the demo that uses both."""
