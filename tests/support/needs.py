"""What a test needs from the machine. Without it the test skips, but fails in CI."""

import importlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def _lacking(what):
    if os.environ.get("CI") == "true":
        pytest.fail(f"CI lacks {what}")
    pytest.skip(f"needs {what}", allow_module_level=True)


def program(name):
    search = os.pathsep.join([os.environ["PATH"], "/usr/sbin", str(ROOT / ".cache" / "bin")])
    return shutil.which(name, path=search) or _lacking(f"the program {name}; .ci/install adds it")


def module(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        return _lacking(f"the Python package {name}")


def shared(name):
    """A public record (see docs/data.md), or another file that is kept beside the repository."""
    path = ROOT.parent / "shared" / name
    if name.startswith("data/") and "TOCSIN_DATA" in os.environ:
        path = ROOT / os.environ["TOCSIN_DATA"] / name.removeprefix("data/")
    return path if path.exists() else _lacking(f"{name}; see docs/data.md")


def release(commit, folder):
    """Unpacks that commit's source there, and gives the PYTHONPATH that runs it."""
    roots = ("edge", "host", "firmware_gen")
    archive = subprocess.run(
        [program("git"), "archive", commit, *roots], cwd=ROOT, capture_output=True
    )
    if archive.returncode:
        _lacking(f"the commit {commit}; clone the repository with its history")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return os.pathsep.join(str(folder / root) for root in roots)


def mounting():
    if os.geteuid() or not Path("/dev/loop-control").exists():
        _lacking("root and loop devices, to mount a disk image")
    return program("mkfs.ext4")


def cycles(quick, soak):
    """`./run soak` asks for the larger number."""
    return soak if os.environ.get("TOCSIN_SOAK") else quick


def debian_root(release):
    mounting()
    root = ROOT / ".cache" / release
    return root if root.exists() else _lacking(f"a Debian {release} root; .ci/install makes it")


def arm_python(architecture):
    """The command that starts Debian's Python for "arm64" or "armhf" under QEMU."""
    root = ROOT / ".cache" / architecture
    if not root.exists():
        _lacking(f"Debian's {architecture} Python; .ci/install unpacks it")
    qemu = program("qemu-aarch64-static" if architecture == "arm64" else "qemu-arm-static")
    return [qemu, "-L", root, root / "usr/bin/python3"]
