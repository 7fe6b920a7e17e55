"""Training needs only Python: here, that of a minimal Debian root with no libgomp."""

import json
import sys
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.commands import run
from tests.support.roots import clean_root
from tests.support.surveys import survey

RELEASES = {(3, 11): "bookworm", (3, 13): "trixie"}
# Shows folders in the root, read-only and only to the command that follows.
SHOWING = """set -e; IFS=:
for folder in $0; do mkdir -p "root$folder"; mount --bind -o ro "$folder" "root$folder"; done
exec "$@"
"""


def test_a_survey_trains_with_the_default_models_where_there_is_no_libgomp():
    if sys.version_info[:2] not in RELEASES:
        pytest.skip("no Debian release has this Python, for which the libraries are built")
    libraries = [path for path in sys.path if path.endswith("site-packages")]
    sources = [str(needs.ROOT / name) for name in ("host", "firmware_gen", "edge")]
    path = ":".join(sources + libraries)
    with clean_root(RELEASES[sys.version_info[:2]]) as enter:
        assert not list(Path("root/usr/lib").rglob("libgomp*"))
        survey(200).write_csv("root/survey.csv")
        inside = [needs.program("unshare"), "--mount", "sh", "-c", SHOWING, path, *enter]
        python = [*inside, "env", f"PYTHONPATH={path}", "HOME=/root", "python3"]
        asked = "train survey.csv --target grade --id building -o new --json"
        models = json.loads(run(*python, "-m", "tocsin", *asked.split()))["metrics"]["models"]
    assert list(models) == ["logistic", "lightgbm", "blend"]
    assert models["lightgbm"]["macro_auc"] > 0.6
