"""`tocsin firmware`: a run as the files for one board, verified, and known to fit."""

from dataclasses import dataclass, replace

from tocsin_firmware.backends.c.source import entry_point
from tocsin_firmware.errors import CompileError
from tocsin_firmware.native import NativeCode
from tocsin_firmware.node import images
from tocsin_firmware.node.boards import Board, Output
from tocsin_firmware.node.footprint import Footprint, estimate, stack_bytes
from tocsin_firmware.node.library import Library, render
from tocsin_firmware.node.micropython import MODEL, micropython_files
from tocsin_firmware.node.plan import Plan
from tocsin_firmware.targets import TARGETS, Files
from tocsin_firmware.verification.compare import Evidence, verify

BAUDS = (1200, 2400, 4800, 9600, 19200, 38400, 57600, 115200, 250000, 1000000)
_MAX_ROWS = 4000
_ARDUINO_FILES = "TocsinNode/library.properties", "TocsinNode/examples/Node/Node.ino"


@dataclass(frozen=True)
class Firmware:
    files: Files
    footprint: Footprint | None  # None for MicroPython, whose use of memory depends on its build


def build(plan: Plan, evidence: Evidence, board: Board, baud: int = 9600) -> Firmware:
    if baud not in BAUDS:
        raise CompileError(f"--baud must be one of {', '.join(map(str, BAUDS))}")
    evidence = evidence.thinned(_MAX_ROWS)
    if board.output is Output.MICROPYTHON:
        if plan.leaves > (board.most_leaves or plan.leaves):
            raise CompileError(
                f"its trees have {plan.leaves:,} leaves, and {board.title} has room for "
                f"{board.most_leaves:,}; train again with --board {board.name}"
            )
        files = micropython_files(plan)
        verify("python", TARGETS["python"].load(files, plan.model, MODEL), plan.model, evidence)
        return Firmware(files, None)
    library = Library(plan)
    files, footprint = _WRITERS[board.output](library, board, baud)
    if not footprint.fits(board):
        raise CompileError(
            f"it needs {usage(footprint, board)}, so it does not fit the {board.title}; "
            + _remedy(plan, board)
        )
    # With doubles in software, as on AVR. They give the same bits as a processor's own.
    model_alone = library.render("model_alone.c", function=entry_point(plan.model, "model"))
    verify("firmware", NativeCode(model_alone, plan.model, "model").predict, plan.model, evidence)
    return Firmware(files, footprint)


def _remedy(plan: Plan, board: Board) -> str:
    if plan.simulated and estimate(Library(replace(plan, simulated=False)), board).fits(board):
        return "--clock readings takes more flash, so simulate it on a larger board"
    return f"train again with --board {board.name}"


def usage(footprint: Footprint, board: Board) -> str:
    pairs = ((footprint.flash, board.flash, "flash"), (footprint.ram, board.ram, "RAM"))
    parts = (f"{used:,}{f' of {room:,}' if room else ''} bytes of {of}" for used, room, of in pairs)
    return ("" if footprint.measured else "about ") + " and ".join(parts)


def _library(library: Library, board: Board, _baud: int) -> tuple[Files, Footprint]:
    return library.files | {"CMakeLists.txt": render("CMakeLists.txt")}, estimate(library, board)


def _arduino(library: Library, board: Board, baud: int) -> tuple[Files, Footprint]:
    files = {f"TocsinNode/src/{name}": content for name, content in library.files.items()}
    for path in (*_ARDUINO_FILES, "platformio.ini"):
        files[path] = render(path.rpartition("/")[2], board=board, baud=baud)
    return files, estimate(library, board)


def _image(library: Library, board: Board, baud: int) -> tuple[Files, Footprint]:
    own = {name: render(name, board=board, baud=baud) for name in ("main.c", "image.ld")}
    image = images.link(sources := library.files | own, board)
    files = {"tocsin.elf": image.elf, "tocsin.hex": image.hex(board.flash_origin)}
    files |= {f"src/{name}": content for name, content in sources.items()}
    return files, Footprint(len(image.flash), image.ram + stack_bytes(library, board), True)


_WRITERS = {Output.LIBRARY: _library, Output.ARDUINO: _arduino, Output.IMAGE: _image}
