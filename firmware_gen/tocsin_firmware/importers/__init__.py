"""From a fitted model to the IR. A new kind of model is a function and a line in `registry`."""
