"""A program, run with no shell. The change is on its stdin and in its environment, never in its
arguments."""

import json
import os
import signal
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tocsin_edge.base.clocks import Clock
from tocsin_edge.core.alarms.messages import AlarmMessage
from tocsin_edge.core.portable.alarms import AlarmId, Change, Source
from tocsin_edge.outputs.base import LazyComposer, Output, Recipient, Sender
from tocsin_edge.wording.notice import Notice


@dataclass(frozen=True, kw_only=True)
class CommandOutput(Output):
    command: tuple[str, ...]
    folder: Path = Path()

    def open(self, composer: LazyComposer, clock: Clock) -> Sender:
        return _Program(self, composer)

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


class _Program(Sender):
    def __init__(self, settings: CommandOutput, composer: LazyComposer) -> None:
        self._settings, self._composer = settings, composer()
        self._calling: set[AlarmId] = set()

    def probe(self) -> None:
        for lack in self._settings.lacks():
            raise OSError(lack)

    def _sounds_after(self, message: AlarmMessage) -> bool:
        """The end of a fault, a drill or a lesser alarm must not stop a siren in a flood."""
        if message.change is Change.RAISED and message.alarm.source is not Source.FAULT:
            self._calling.add(message.alarm)
        else:
            self._calling.discard(message.alarm)
        return bool(self._calling)

    def send(self, notice: Notice, to: Recipient) -> str:
        import subprocess

        settings, message, text = self._settings, notice.message, self._composer.text(notice)
        fields = message.to_json()
        keys = ("gateway", "alarm", "state", "source", "severity", "time")
        facts = {key: str(fields[key]) for key in keys}
        facts |= {"drill": str(int(message.is_drill)), "text": text}
        facts["sound"] = str(int(self._sounds_after(message)))
        variables = {f"TOCSIN_{k.upper()}": v.replace("\0", "") for k, v in facts.items()}
        # A file, not a pipe: a player left running in the background would hold a pipe open.
        with (
            os.fdopen(os.memfd_create("tocsin-output"), "w+b") as errors,
            subprocess.Popen(
                settings.command,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=errors,
                cwd=settings.folder,
                env=os.environ | variables,
                start_new_session=True,
            ) as process,
        ):
            try:
                process.communicate(json.dumps(fields).encode() + b"\n", settings.timeout)
            except subprocess.TimeoutExpired:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise OSError(f"it did not finish in {settings.timeout:g}s") from None
            if process.returncode:
                errors.seek(max(errors.tell() - 200, 0))
                last = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise OSError(f"it exited with {process.returncode}" + (last and f": {last}"))
        return text
