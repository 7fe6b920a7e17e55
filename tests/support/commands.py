"""The two commands, run as users run them."""

import json
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import patch

import pytest

TOCSIN = [Path(sys.executable).with_name("tocsin")]
EDGE = [Path(sys.executable).with_name("tocsin-edge")]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=500, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def refusal(*command, **options):
    """The error of a command that must fail in the promised way."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode != 0, done.stdout
    assert done.stderr.startswith("error: "), done.stderr
    assert len(done.stderr.splitlines()) <= 2, done.stderr
    return done.stderr


def refusal_in_process(*arguments):
    """The same for `tocsin`, without the seconds that a new process takes to start."""
    from tocsin.cli import main

    with (
        patch.object(sys, "argv", ["tocsin", *map(str, arguments)]),
        pytest.raises(SystemExit) as exit_,
    ):
        main()
    assert str(exit_.value.code).startswith("error: ")
    assert len(exit_.value.code.splitlines()) <= 2
    return exit_.value.code


def tocsin(*arguments, **options):
    return run(*TOCSIN, *arguments, **options)


def edge(*arguments, **options):
    return run(*EDGE, *arguments, **options)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def eventually(check, timeout=30):
    deadline = time.monotonic() + timeout
    while not (found := check()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return found


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
