"""A sample for a model that comes with none, as one in a file does."""

from typing import Any

import numpy as np
import polars as pl

from tocsin_firmware.errors import CompileError
from tocsin_firmware.verification.oracle import Oracle

_ROWS = 64


def stand_in_sample(oracle: Oracle) -> Any:
    """Doubles, as most records are. Rows on every split are added to it later, as to any sample."""
    if oracle.width is None:
        raise CompileError("the model does not say what its inputs are; give a sample of its rows")
    random = np.random.default_rng(0)
    matrix = random.normal(size=(_ROWS, oracle.width)).round(1)
    trained = oracle.categories()
    if oracle.names is None and not trained:
        return matrix
    names = [f"x{at}" for at in range(oracle.width)] if oracle.names is None else oracle.names
    columns = [
        [trained[at][row % len(trained[at])] for row in range(_ROWS)] if at in trained else column
        for at, column in enumerate(matrix.T)
    ]
    return pl.DataFrame(dict(zip(map(str, names), columns, strict=True)))
