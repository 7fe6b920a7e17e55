"""One module for each way that bytes reach a gateway. `base.py` lists them."""
