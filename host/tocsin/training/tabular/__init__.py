"""The tabular task (`--target` on independent rows), such as grading damaged buildings."""
