"""The warning's held-out score beside the rule's, at limits and warning times other than those
that the defaults were chosen on.

    python -m benchmarks.other_limits RECORD.csv COLUMN
"""

import argparse
import tempfile
from pathlib import Path

import polars as pl

from tocsin.training.request import Request
from tocsin.training.train import train

CASES = ((0.97, "6h"), (0.997, "6h"), (0.99, "3h"), (0.99, "12h"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("record", type=Path)
    parser.add_argument("column")
    args = parser.parse_args()
    values = pl.read_csv(args.record, infer_schema_length=None)[args.column]
    for quantile, within in CASES:
        warn = f"{args.column} >= {values.quantile(quantile)}"
        request = Request([args.record], warn=warn, within=within)
        with tempfile.TemporaryDirectory() as folder:
            metrics = train(request, Path(folder))[0].metrics
        scores = (
            f"{name} warned {score.warned}/{score.floods}, false {score.false_alarms}"
            for name, score in (("model", metrics.held_out), ("rule", metrics.rule))
        )
        print(f"{quantile:.1%} within {within}:", "; ".join(scores), flush=True)


if __name__ == "__main__":
    main()
