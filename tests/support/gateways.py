"""Real gateway processes, and bundles for them."""

import json
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from tests.support import commands
from tocsin import runs
from tocsin.deploy.signing import load_signer
from tocsin_edge.bundles import format as bundles
from tocsin_edge.bundles.manifest import native_part
from tocsin_edge.inference.engines import runnable_architectures
from tocsin_edge.runtime import control_socket
from tocsin_edge.store.database import reading
from tocsin_firmware.toolchain import shared_library

JSON_SENSOR = '[[sensor]]\nport = "port"\nbaud = 9600\nprotocol = "json"\n'
RULE = '[[alarm]]\nname = "high"\nchannel = "level_m"\nabove = 3.0\n'
HIGH, LOW = b'{"level_m": 3.5}\n', b'{"level_m": 1.0}\n'


def write_config(
    extra="", keys=None, clock="system", sensors=JSON_SENSOR, folder=Path(), doubt=False
):
    """Unless `doubt`, level_m is believed as it is, so that a test can switch it with one line."""
    trusted = json.dumps([str(keys / "operator.pub")] if keys else [])
    head = f'[gateway]\nname = "weir"\nstate_dir = "state"\ntrusted_keys = {trusted}\n'
    text, table = f'{head}clock = "{clock}"\n{sensors}{extra}\n', "[channel.level_m]\n"
    is_watched = 'channel = "level_m"' in text or (keys and JSON_SENSOR in sensors)
    if not doubt and table not in text and is_watched:
        text += table
    if not doubt:
        text = text.replace(table, f"{table}doubt = false\n")
    (folder / "gateway.toml").write_text(f"{text}[web]\nport = 0\n")


def reseal(river, name, parts=(), key=None, **changes):
    """The fixture's bundle with some parts or fields replaced, and properly signed."""
    signer = load_signer(river / "operator.key")
    old = bundles.verify((river / "v1.tocsin").read_bytes(), [signer.public_key])
    every = {part.name: old.part(part.name) for part in old.manifest.parts} | dict(parts)
    signer = load_signer(Path(key)) if key else signer
    Path(name).write_bytes(bundles.seal(replace(old.manifest, **changes), every, signer))
    return name


def sabotaged(river, fault):
    """Parts with a native model that passes its self-test, and runs `fault` at a level of 7.125."""
    source = runs.load(river / "run")[1].files("c")["model.c"]
    source = source.replace(b"model_predict", b"sound_predict")
    source += b"void model_predict(const float *x, float *y) {"
    source += b"if (x[0] == 7.125f) { %b; } sound_predict(x, y); }" % fault.encode()
    architecture = runnable_architectures()[0]
    return {native_part(architecture): shared_library(source, architecture)}


class Running:
    def __init__(self, process):
        self.process, self.folder = process, Path.cwd()

    def status(self):
        return control_socket.ask(self.folder / "state", "status") or {}

    def changes(self, source=None):
        text = (self.folder / "alarms.jsonl").read_text()
        found = commands.json_lines(text[: text.rfind("\n") + 1])
        return [change for change in found if source in (None, change["source"])]

    def await_changes(self, count, source=None):
        commands.eventually(lambda: len(self.changes(source)) >= count)
        return [(change["alarm"], change["state"]) for change in self.changes(source)]

    def stored(self):
        with suppress(FileNotFoundError), reading(self.folder / "state/store.sqlite") as database:
            return [change for _, change in database.changes()]
        return []

    def await_stored(self, count):
        commands.eventually(lambda: len(self.stored()) >= count)

    def ask(self, command, **details):
        return control_socket.tell(self.folder / "state", command, **details)

    def await_model(self, version):
        commands.eventually(lambda: self.status().get("model", {}).get("version") == version)

    def raised(self):
        return [alarm["alarm"] for alarm in self.status().get("alarms", [])]

    def await_lines(self, count):
        commands.eventually(lambda: self.status()["sensors"][0]["lines"] >= count, timeout=120)
        # A line is counted just before it is acted on.
        commands.eventually(lambda: self._is_idle() and self._is_idle(), timeout=120)

    def _is_idle(self):
        time.sleep(0.005)
        states = []
        for path in Path(f"/proc/{self.process.pid}/task").glob("*/stat"):
            with suppress(OSError):  # the thread has ended
                states.append(path.read_text().rpartition(") ")[2][0])
        return "R" not in states

    def await_ports(self, connected=True):
        def states():
            return {sensor["connected"] for sensor in self.status().get("sensors", [])}

        commands.eventually(lambda: states() == {connected})


class _Process(subprocess.Popen):
    """Remembers whether the test killed it. Otherwise a death by signal 9 is a failure."""

    was_killed = False

    def kill(self):
        self.was_killed = True
        super().kill()


@contextmanager
def gateway(command=commands.EDGE, arguments=(), stdout=None, **options):
    with Path("alarms.jsonl").open("w") as out, Path("gateway.log").open("w") as log:
        process = _Process(
            [*command, "run", *arguments], stdout=stdout or out, stderr=log, **options
        )
    try:
        yield (running := Running(process))
    finally:
        expected = -signal.SIGKILL if process.was_killed else 0
        process.terminate()
        try:
            process.wait(timeout=30)
        finally:
            process.kill()
    assert process.returncode == expected, (running.folder / "gateway.log").read_text()
