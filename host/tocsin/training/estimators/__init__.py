"""The kinds of model that training can fit, and the one table that lists them."""
