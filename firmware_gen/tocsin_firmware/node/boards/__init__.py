"""The boards that firmware is written for. One with an image has a driver here, `NAME.c`."""

from dataclasses import dataclass
from enum import Enum

from tocsin_edge.base.errors import TocsinError, suggest

KB = 1024


class Output(Enum):
    LIBRARY = "C library"
    ARDUINO = "Arduino library"
    IMAGE = "image"
    MICROPYTHON = "MicroPython module"


@dataclass(frozen=True)
class Board:
    name: str
    title: str
    output: Output
    flash: int | None = None  # bytes that a program may use; None if that depends on the user
    ram: int | None = None
    target: tuple[str, ...] = ()  # for the C compiler
    flash_origin: int = 0
    platformio: tuple[str, str] = ("", "")  # its platform and board
    core: tuple[int, int] = (0, 0)  # flash and RAM allowed for the Arduino core
    most_leaves: int | None = None  # of a model, where flash is not what limits it

    @property
    def is_avr(self) -> bool:
        return self.platformio[0] == "atmelavr"


CORTEX_M0 = ("-target", "thumb-freestanding-eabi", "-mcpu=cortex_m0")
CORTEX_M4F = ("-target", "thumb-freestanding-eabihf", "-mcpu=cortex_m4+vfp4d16sp")
_ARDUINO, _IMAGE = Output.ARDUINO, Output.IMAGE

_ALL = (
    Board("c", "any board with a C99 compiler", Output.LIBRARY),
    Board("uno", "Arduino Uno", _ARDUINO, 32256, 2 * KB,
          platformio=("atmelavr", "uno"), core=(2300, 190)),
    Board("esp32", "ESP32", _ARDUINO, 1280 * KB, 120 * KB,
          platformio=("espressif32", "esp32dev"), core=(320 * KB, 32 * KB)),
    Board("rp2040", "RP2040", _ARDUINO, 2044 * KB, 256 * KB,
          platformio=("raspberrypi", "pico"), core=(128 * KB, 48 * KB)),
    Board("microbit", "BBC micro:bit V1", _IMAGE, 256 * KB, 16 * KB, CORTEX_M0),
    Board("stm32f4", "STM32F405", _IMAGE, 1024 * KB, 128 * KB, CORTEX_M4F, 0x08000000),
    Board("micropython", "MicroPython", Output.MICROPYTHON, most_leaves=1000),
)  # fmt: skip
BOARDS = {board.name: board for board in _ALL}


def board_called(name: str) -> Board:
    if name not in BOARDS:
        raise TocsinError(f"--board {name!r} is unknown; {suggest(name, BOARDS)}")
    return BOARDS[name]
