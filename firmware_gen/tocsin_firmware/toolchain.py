"""Builds generated C into shared libraries with ziglang, so that users install no compiler."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import ziglang

from tocsin_firmware.errors import CompileError

HOST = "host"
TARGETS = {
    "x86_64": ("-target", "x86_64-linux-gnu", "-mcpu=baseline"),
    "aarch64": ("-target", "aarch64-linux-gnu", "-mcpu=baseline"),
    "armv7": ("-target", "arm-linux-gnueabihf", "-mcpu=cortex_a7"),
    "armv6": ("-target", "arm-linux-gnueabihf", "-mcpu=arm1176jzf_s"),
    HOST: ("-mcpu=native",),
}
# Without -ffp-contract=off, a third of the results on aarch64 differ in their last bit.
FLAGS = ("-std=c99", "-O2", "-ffp-contract=off", "-ffreestanding", "-fno-stack-protector", "-g0")
_LIBRARY = ("-shared", "-fPIC", "-s", "-fno-unwind-tables", "-fno-asynchronous-unwind-tables")
_NO_LIBC = ("-nostdlib", "-Wl,-z,defs")


def zig_cc(scratch: Path, *arguments: str | Path) -> None:
    """Run the C compiler. Its cache goes in `scratch`, or it would keep every model for ever."""
    caches = dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), str(scratch))
    command = [Path(ziglang.__file__).with_name("zig"), "cc", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | caches)
    if done.returncode:
        lines = done.stderr.splitlines() or [f"it stopped with status {done.returncode}"]
        reason = next((line for line in lines if "error" in line), lines[0])
        raise CompileError(f"the C compiler failed: {reason}")


def shared_library(source: bytes, target: str) -> bytes:
    freestanding = _NO_LIBC if target != HOST or sys.platform == "linux" else ()
    with tempfile.TemporaryDirectory() as name:
        code, library = Path(name, "model.c"), Path(name, "model.so")
        code.write_bytes(source)
        zig_cc(Path(name), *TARGETS[target], *FLAGS, *_LIBRARY, *freestanding, code, "-o", library)
        return library.read_bytes()
