"""A simulated pair of serial radios: two pseudo-terminals, and the air between them."""

import os
import random
import select
import threading
import tty
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

Carry = Callable[[bytes], bytes]  # from what one radio sends to what the other hears


def losing(share: float, seed: int = 0) -> Carry:
    draw = random.Random(seed)
    return lambda frame: b"" if draw.random() < share else frame


@contextmanager
def radios(first: Path, second: Path, carry: Carry) -> Iterator[None]:
    """Make the two paths the ports of radios that hear each other."""
    stop = threading.Event()
    with ExitStack() as stack:
        ends = [stack.enter_context(_port(link)) for link in (first, second)]

        def broadcast() -> None:
            while not stop.is_set():
                for end in select.select(ends, [], [], 0.05)[0]:
                    heard = carry(os.read(end, 4096))
                    with suppress(BlockingIOError):  # nobody has been listening
                        os.write(ends[1 - ends.index(end)], heard)

        air = threading.Thread(target=broadcast, daemon=True)
        air.start()
        try:
            yield
        finally:
            stop.set()
            air.join()


@contextmanager
def _port(link: Path) -> Iterator[int]:
    master, slave = os.openpty()
    try:
        tty.setraw(slave)
        os.set_blocking(master, False)
        if link.is_symlink() and link.readlink().is_relative_to("/dev"):  # from a killed run
            link.unlink()
        link.symlink_to(os.ttyname(slave))
        yield master
        link.unlink()
    finally:
        os.close(master)
        os.close(slave)
