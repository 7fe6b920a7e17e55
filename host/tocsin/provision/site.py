"""A config and the files that it names, moved to where a gateway keeps them."""

from pathlib import Path, PurePosixPath
from typing import Any

import tomlkit

from tocsin.provision.deb import File
from tocsin_edge.base.errors import TocsinError

STATE, STICKS = "/var/lib/tocsin", "/run/tocsin-sticks"


def site_files(config: Path) -> dict[str, File]:
    """By their names in /etc/tocsin. The config keeps its comments."""
    document: Any = tomlkit.parse(config.read_text(encoding="utf-8-sig"))
    files: dict[str, File] = {}

    def carried(path: str, mode: int = 0o640) -> str:
        name, file = Path(path).name, File((config.parent / path).read_bytes(), mode)
        if files.setdefault(name, file) != file or name == "gateway.toml" or not name.isprintable():
            raise TocsinError(f"it names two different files called {name!r}; rename one")
        return name

    def writable(path: str) -> str:
        return str(PurePosixPath(STATE, path))

    gateway = document["gateway"]
    gateway["state_dir"] = STATE
    for key in {"trusted_keys", "spare_keys"} & set(gateway):
        gateway[key] = [carried(path) for path in _listed(gateway[key])]
    if "fleet" in document:
        document["fleet"]["credentials"] = carried(document["fleet"]["credentials"])
    for device in (*document.get("sensor", ()), *document.get("output", ())):
        if not device.get("port", "/").startswith(("/", "usb:")):
            raise TocsinError(
                f"the port {str(device['port'])!r} will not be on a gateway; use one in /dev"
            )
    for output in document.get("output", ()):
        if output["type"] == "cap" and "folder" in output:
            output["folder"] = writable(output["folder"])
        program, *arguments = _listed(output.get("command", [""]))
        if "/" in program and not program.startswith("/"):
            output["command"] = [f"./{carried(program, 0o750)}", *arguments]
    updates = document.setdefault("updates", tomlkit.table())
    updates["watch"] = [writable(path) for path in _listed(updates.get("watch", [STICKS]))]
    return files | {"gateway.toml": File(tomlkit.dumps(document).encode(), 0o640)}


def _listed(value: Any) -> list[str]:
    return [str(value)] if isinstance(value, str) else [str(item) for item in value]
