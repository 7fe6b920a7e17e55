"""./run bench damage [TRAIN OPTIONS]: trains on the Gorkha survey, and scores the
buildings whose id is a multiple of five, which training never reads."""

import json
import lzma
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

from benchmarks import data

TOCSIN = Path(sys.executable).with_name("tocsin")
COLUMNS = ["--target", "damage_grade", "--id", "building_id"]
COLUMNS += [f"--categorical=geo_level_{level}_id" for level in (1, 2, 3)]


def split(folder: Path) -> None:
    """Leaves train.csv and test.csv there."""
    values, labels = (
        pl.read_csv(lzma.decompress(data.path(f"gorkha/train_{part}.csv.xz").read_bytes()))
        for part in ("values", "labels")
    )
    both = values.join(labels, on="building_id", maintain_order="left")
    kept = pl.col("building_id") % 5 == 0
    both.filter(~kept).write_csv(folder / "train.csv")
    both.filter(kept).write_csv(folder / "test.csv")


def _resident_kib(root: int) -> int:
    """Of a process and all that it has started."""
    listed = subprocess.check_output(["ps", "-eo", "pid=,ppid=,rss="], text=True)
    processes = [tuple(map(int, line.split())) for line in listed.splitlines()]

    def under(pid: int) -> int:
        own = sum(rss for each, _, rss in processes if each == pid)
        return own + sum(under(each) for each, parent, _ in processes if parent == pid)

    return under(root)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        split(Path(folder))
        command = [TOCSIN, "train", "train.csv", *COLUMNS, *sys.argv[1:], "-o", "run"]
        start, peak = time.monotonic(), 0
        with subprocess.Popen(command, cwd=folder) as training:
            while training.poll() is None:
                peak = max(peak, _resident_kib(training.pid))
                time.sleep(0.5)
        seconds = time.monotonic() - start
        if training.returncode:
            sys.exit(training.returncode)
        judge = [TOCSIN, "evaluate", "run", "test.csv", "--json"]
        score = json.loads(subprocess.check_output(judge, cwd=folder))["held_out"]
    print(
        "\n| Accuracy | Macro-F1 | ROC-AUC | Training, s | Peak memory, GiB |\n" + "|--:" * 5 + "|"
    )
    figures = [f"{score[key]:.4f}" for key in ("accuracy", "macro_f1", "macro_auc")]
    print(f"| {' | '.join(figures)} | {seconds:.0f} | {peak / 2**20:.2f} |")


if __name__ == "__main__":
    main()
