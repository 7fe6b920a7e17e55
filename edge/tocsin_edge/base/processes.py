"""Runs work in a child process, so that its crashes, hangs and memory stay out of the gateway."""

import marshal
import os
import select
import signal
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from tocsin_edge.base.errors import TocsinError, describe
from tocsin_edge.runtime.watchdog import CRASH_SIGNALS


class CrashError(TocsinError):
    """The work crashed or hung."""


def in_child(work: Callable[[], Any], limit: float) -> Any:
    """Its result, which must be plain data. A user error is raised again here."""
    ours, theirs = os.pipe()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # the child takes no thread's lock
        child = os.fork()
    if not child:
        try:
            _serve(work, theirs)
        finally:
            os._exit(0)
    os.close(theirs)
    try:
        passed, answer = marshal.loads(_read_all(ours, time.monotonic() + limit))
    except EOFError:
        raise CrashError("it crashed") from None
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        os.close(ours)
    if not passed:
        raise TocsinError(answer)
    return answer


def _serve(work: Callable[[], Any], pipe: int) -> None:
    for number in (*CRASH_SIGNALS, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    os.nice(10)
    with suppress(OSError):  # if a model is too large for the board, it is this process that dies
        Path("/proc/self/oom_score_adj").write_text("1000")
    _forget_unfinished_imports()
    # Let go of ports and locks. The numbers stay taken, as loaded libraries are known by them.
    nothing = os.open(os.devnull, os.O_RDWR)
    with suppress(OSError):
        for descriptor in set(map(int, os.listdir("/dev/fd"))) - {pipe}:  # noqa: PTH208
            os.dup2(nothing, descriptor)
    try:
        answer = (True, work())
    except Exception as error:
        answer = (False, describe(error) or repr(error))
    with os.fdopen(pipe, "wb") as file:
        file.write(marshal.dumps(answer))


def _forget_unfinished_imports() -> None:
    """Another thread may have been importing. It is not in the child, and never will finish."""
    getattr(sys.modules["_frozen_importlib"], "_module_locks", {}).clear()
    for name, module in list(sys.modules.items()):
        if getattr(getattr(module, "__spec__", None), "_initializing", False):
            del sys.modules[name]


def _read_all(pipe: int, deadline: float) -> bytes:
    pieces: list[bytes] = []
    while select.select([pipe], [], [], max(deadline - time.monotonic(), 0))[0]:
        if not (piece := os.read(pipe, 1 << 16)):
            return b"".join(pieces)
        pieces.append(piece)
    raise CrashError("it hung")
