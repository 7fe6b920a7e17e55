"""Real gateway processes that all keep a time which the test sets.

Run as a script, with the clock's file first, it is `tocsin-edge` on that time.
"""

import mmap
import sys
from pathlib import Path

from tocsin_edge.base.times import ClockTrust, Moment


class SharedClock:
    def __init__(self, path, start=None):
        if start is not None:
            Path(path).write_bytes(bytes(8))
        with Path(path).open("r+b") as file:
            self._time = memoryview(mmap.mmap(file.fileno(), 8)).cast("d")
        self.command = [sys.executable, __file__, str(Path(path).absolute())]
        if start is not None:
            self.set(start)

    def set(self, time):
        self._time[0] = time

    def now(self):
        return self._time[0]

    wall = now

    def time_of(self, report):
        return self.now()

    def remember(self, past):
        pass

    def moment(self):
        return Moment("boot", now := self.now(), now, ClockTrust.TRUSTED)


if __name__ == "__main__":
    from tocsin_edge import cli, config

    clock = SharedClock(sys.argv.pop(1))
    config.Site.new_clock = lambda _: clock
    cli.main()
