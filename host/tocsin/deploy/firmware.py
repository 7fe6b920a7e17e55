"""`tocsin firmware`: from a run's folder to a board's files."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from tocsin import runs
from tocsin_edge.base.errors import TocsinError, located, suggest
from tocsin_edge.base.files import write_atomically
from tocsin_firmware.node.boards import board_called
from tocsin_firmware.node.firmware import build, usage
from tocsin_firmware.node.plan import Plan

_CLOCKS = ("board", "readings")


def write_firmware(
    folder: Path, board_name: str, output: Path, baud: int, clock: str
) -> tuple[list[Path], dict[str, Any], str]:
    """Return the files written, their use of the board, and a summary. A refusal writes nothing."""
    board = board_called(board_name)
    if clock not in _CLOCKS:
        raise TocsinError(f"--clock {clock!r} is unknown; {suggest(clock, _CLOCKS)}")
    run, model = runs.load(folder)
    with located(folder):
        if run.spec is None:
            raise TocsinError("it was not trained on sensors' readings; use `tocsin compile`")
        plan = Plan(run.spec, model.ir, simulated=clock == "readings")
        firmware = build(plan, model.evidence, board, baud)
    for name, content in firmware.files.items():
        (output / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(output / name, content)
    lines = [f"Verified and wrote the {board.output.value} to {output}."]
    facts: dict[str, Any] = {
        "board": board.name,
        "board_flash": board.flash,
        "board_ram": board.ram,
    }
    if firmware.footprint:
        lines.append(f"It uses {usage(firmware.footprint, board)}.")
        facts |= asdict(firmware.footprint)
    if plan.simulated:
        lines.append("It takes time from the readings and drives no alarm pin: do not install it.")
    return [output / name for name in firmware.files], facts, "\n".join(lines)
