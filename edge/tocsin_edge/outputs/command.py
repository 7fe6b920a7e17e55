"""A program, run with no shell. The change is on its stdin and in its environment, never in its
arguments."""

import json
import os
import signal
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tocsin_edge.core.messages import AlarmMessage
from tocsin_edge.outputs.base import Output, Sender, headline


@dataclass(frozen=True, kw_only=True)
class CommandOutput(Output):
    command: tuple[str, ...]
    folder: Path = Path()

    def open(self) -> Sender:
        return self

    def send(self, message: AlarmMessage) -> None:
        import subprocess

        fields = message.to_json()
        keys = ("gateway", "alarm", "state", "source", "severity", "time")
        facts = {key: str(fields[key]) for key in keys}
        facts |= {"drill": str(int(message.is_drill)), "text": headline(message)}
        variables = {f"TOCSIN_{k.upper()}": v.replace("\0", "") for k, v in facts.items()}
        # A file, not a pipe: a player left running in the background would hold a pipe open.
        with (
            os.fdopen(os.memfd_create("tocsin-output"), "w+b") as errors,
            subprocess.Popen(
                self.command,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=errors,
                cwd=self.folder,
                env=os.environ | variables,
                start_new_session=True,
            ) as process,
        ):
            try:
                process.communicate(json.dumps(fields).encode() + b"\n", self.timeout)
            except subprocess.TimeoutExpired:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise OSError(f"it did not finish in {self.timeout:g}s") from None
            if process.returncode:
                errors.seek(max(errors.tell() - 200, 0))
                last = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise OSError(f"it exited with {process.returncode}" + (last and f": {last}"))

    def mistakes(self) -> Iterator[str]:
        yield from super().mistakes()
        if not self.command or not self.command[0]:
            yield 'command must be a program and its arguments, such as ["aplay", "siren.wav"]'

    def lacks(self) -> Iterator[str]:
        from shutil import which

        for program in self.command[:1]:
            if not which(self.folder / program if "/" in program else program):
                hint = "; there is no shell, so list each argument apart" if " " in program else ""
                yield f"{program!r} is not a program that can be run{hint}"
