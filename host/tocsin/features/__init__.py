"""From a record or a table to a model's input rows, clean or with simulated sensor faults."""
