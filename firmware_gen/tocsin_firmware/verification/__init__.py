"""Asks the training library for its answers, and compares compiled code with them."""
