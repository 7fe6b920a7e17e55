"""The model that the gateway and fleet benchmarks use."""

import subprocess
import sys
from pathlib import Path

from benchmarks import data

BIN = Path(sys.executable).parent
RECORD = "rivers/sieve_fornacina_it.csv"
CHANNEL = "discharge_m3s"


def prepare() -> None:
    """Leaves run/, onnx/, operator.pub and model.tocsin in the working folder."""
    warn = ["--warn", f"{CHANNEL} >= 150", "--within", "6h", "--model", "xgboost"]
    for command in (
        ["train", data.path(RECORD), *warn, "-o", "run"],
        ["compile", "run", "--target", "onnx", "-o", "onnx"],
        ["keygen", "operator"],
        ["bundle", "run", "--key", "operator.key", "-o", "model.tocsin"],
    ):
        subprocess.run([BIN / "tocsin", *command], check=True, stdout=subprocess.DEVNULL)
