"""Has a newly flashed Raspberry Pi OS card install a package at its first boot.

Older images run firstrun.sh, named in cmdline.txt, and newer ones run cloud-init's user-data.
Whatever Raspberry Pi Imager wrote in either stays.
"""

import io
import re
from contextlib import suppress
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from tocsin_edge.base.errors import TocsinError, located
from tocsin_edge.base.files import write_atomically
from tocsin_edge.config import Config

PACKAGE, SCRIPT = "tocsin-edge.deb", "tocsin-install.sh"

# No "/boot/" in it: at the first boot the image rewrites that to "/boot/firmware/" in firstrun.sh.
_HOOK = f'sh "$(dirname "$0")/{SCRIPT}"\n'
_FIRSTRUN = f"""#!/bin/sh
{_HOOK}sed -i 's| systemd\\.run=.*||' "$(dirname "$0")/cmdline.txt"
rm -f "$0"
exit 0
"""
_RUN_ONCE = " systemd.run=/boot/firmware/firstrun.sh systemd.run_success_action=reboot"
_RUN_ONCE += " systemd.unit=kernel-command-line.target"
_COMMAND = f"sh /boot/firmware/{SCRIPT}"
_HEADER_UARTS = ("serial0", "ttyAMA0", "ttyS0")


def prepare(boot: Path, package: bytes, script: bytes, config: Config) -> Path:
    def text(name: str) -> str | None:
        path = boot / name
        return path.read_text("utf-8-sig", "surrogateescape") if path.is_file() else None

    names = ("cmdline.txt", "config.txt", "firstrun.sh", "user-data")
    cmdline, settings, firstrun, user_data = before = [text(name) for name in names]
    if cmdline is None or settings is None:
        raise TocsinError(f"{boot}: it has no cmdline.txt and config.txt; give the card's bootfs")
    if user_data is not None:
        with located(boot / "user-data"):
            user_data = _with_command(user_data)
    if firstrun is not None or user_data is None:
        firstrun = _with_hook(firstrun) if firstrun else _FIRSTRUN
        if "systemd.run=" not in cmdline:
            cmdline = cmdline.strip() + _RUN_ONCE + "\n"
        elif "firstrun.sh" not in cmdline:
            raise TocsinError(f"{boot / 'cmdline.txt'}: it runs another script; remove systemd.run")
    devices = config.serial_ports()
    if any(device.port.name in _HEADER_UARTS for device in devices):  # a login prompt is on it
        cmdline = re.sub(rf"console=({'|'.join(_HEADER_UARTS)})\S* ?", "", cmdline)
        if not re.search("^enable_uart=1", settings, re.M):
            settings += "\n[all]\nenable_uart=1\n"
    write_atomically(boot / PACKAGE, package)
    write_atomically(boot / SCRIPT, script)
    # cmdline.txt comes last, so that it never names a script that is not there.
    changes = zip(names, before, (cmdline, settings, firstrun, user_data), strict=True)
    for name, old, new in reversed(list(changes)):
        if new is not None and new != old:
            write_atomically(boot / name, new.encode("utf-8", "surrogateescape"))
    if firstrun is not None:
        with suppress(OSError):  # FAT has no such bit, and may refuse
            (boot / "firstrun.sh").chmod(0o755)
    return boot / PACKAGE


def _with_hook(script: str) -> str:
    if SCRIPT in script:
        return script
    ends = [*re.finditer(r"^rm -f \S*firstrun\.sh", script, re.M)] or [
        *re.finditer(r"^exit\b", script, re.M)
    ]
    at = ends[-1].start() if ends else len(script := script.rstrip("\n") + "\n")
    return script[:at] + _HOOK + script[at:]


def _with_command(text: str) -> str:
    if SCRIPT in text:
        return text
    if not text.startswith("#cloud-config") and text.strip():
        raise TocsinError(f"it is not a #cloud-config; have it run `{_COMMAND}` yourself")
    yaml, written = YAML(), io.StringIO()
    yaml.preserve_quotes, yaml.width = True, 1 << 20
    try:
        settings = yaml.load(text)
    except YAMLError as error:
        raise TocsinError(f"not valid YAML: {' '.join(str(error).split())}") from None
    if settings is None:
        return f"{text.rstrip() or '#cloud-config'}\nruncmd:\n- {_COMMAND}\n"
    if not isinstance(settings, dict) or not isinstance(settings.get("runcmd") or [], list):
        raise TocsinError(f"its runcmd is not a list; have it run `{_COMMAND}` yourself")
    settings["runcmd"] = settings.get("runcmd") or []
    settings["runcmd"].insert(0, _COMMAND)  # first, in case a later one reboots
    yaml.dump(settings, written)
    text = written.getvalue()
    return text if text.startswith("#cloud-config") else "#cloud-config\n" + text
