"""A program, run with no shell. The change is on its stdin and in its environment, never in its
arguments."""

import json
import os
import signal
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tocsin_edge.outputs.base import Message, Output, Sender, headline


@dataclass(frozen=True, kw_only=True)
class CommandOutput(Output):
    command: tuple[str, ...]
    folder: Path = Path()

    def open(self) -> Sender:
        return self

    def send(self, message: Message) -> None:
        import subprocess

        facts = {
            key: message[key] for key in ("gateway", "alarm", "state", "source", "severity", "time")
        }
        facts |= {"drill": str(int(message.get("drill", 0))), "text": headline(message)}
        variables = {f"TOCSIN_{k.upper()}": v.replace("\0", "") for k, v in facts.items()}
        # A file, not a pipe: a player left running in the background would hold a pipe open.
        with (
            os.fdopen(os.memfd_create("tocsin-output"), "w+b") as said,
            subprocess.Popen(
                self.command,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=said,
                cwd=self.folder,
                env=os.environ | variables,
                start_new_session=True,
            ) as process,
        ):
            try:
                process.communicate(json.dumps(message).encode() + b"\n", self.timeout)
            except subprocess.TimeoutExpired:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise OSError(f"it did not finish in {self.timeout:g}s") from None
            if process.returncode:
                said.seek(max(said.tell() - 200, 0))
                last = said.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise OSError(f"it exited with {process.returncode}" + f": {last}" * bool(last))

    def mistakes(self) -> Iterator[str]:
        yield from super().mistakes()
        if not self.command or not self.command[0]:
            yield 'command must be a program and its arguments, such as ["aplay", "siren.wav"]'

    def lacks(self) -> Iterator[str]:
        from shutil import which

        for program in self.command[:1]:
            if not which(self.folder / program if "/" in program else program):
                hint = "; there is no shell, so list each argument apart" * (" " in program)
                yield f"{program!r} is not a program that can be run{hint}"
