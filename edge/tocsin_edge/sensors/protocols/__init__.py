"""One module for each way that a sensor speaks. `sensors/registry.py` lists them."""
