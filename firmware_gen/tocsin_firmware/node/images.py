"""Links a node and a board's driver into an image that is ready to flash."""

import struct
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tocsin_firmware import toolchain
from tocsin_firmware.node.boards import Board

_LOADED = 1
_RAM_ORIGIN = 0x20000000
_FLAGS = "-Os -ffunction-sections -fdata-sections -Wl,--gc-sections,-e,on_reset -fno-unwind-tables"


@dataclass(frozen=True)
class Image:
    elf: bytes
    flash: bytes
    ram: int  # without the stack

    @classmethod
    def of(cls, elf: bytes) -> "Image":
        table, size, count = struct.unpack_from("<I10x2H", elf, 28)
        headers = [struct.unpack_from("<6I", elf, table + at * size) for at in range(count)]
        loaded = [header[1:] for header in headers if header[0] == _LOADED]
        stored = sorted((at, elf[start : start + size]) for start, _, at, size, _ in loaded if size)
        flash = b""
        for address, content in stored:
            flash = flash.ljust(address - stored[0][0], b"\xff") + content
        ram = max(0, *(address + size - _RAM_ORIGIN for _, address, _, _, size in loaded))
        return cls(elf, flash, ram)

    def hex(self, origin: int) -> bytes:
        """Return the flash as an Intel HEX file."""
        records = []
        for at in range(0, len(self.flash), 16):
            page, offset = divmod(origin + at, 1 << 16)
            if not at or not offset:
                records.append(_record(4, 0, page.to_bytes(2)))
            records.append(_record(0, offset, self.flash[at : at + 16]))
        return "".join([*records, _record(1, 0, b"")]).encode()


def _record(kind: int, offset: int, content: bytes) -> str:
    body = struct.pack(">BHB", len(content), offset, kind) + content
    return f":{body.hex()}{-sum(body) % 256:02x}\n".upper()


def link(sources: dict[str, bytes], board: Board) -> Image:
    """Compile and link `sources`, which holds the C files and `image.ld`."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, content in sources.items():
            (folder / file).write_bytes(content)
        code = [folder / file for file in sources if file.endswith(".c")]
        flags = (*board.target, *toolchain.FLAGS, *_FLAGS.split())
        toolchain.zig_cc(folder, *flags, "-T", folder / "image.ld", *code, "-o", folder / "elf")
        return Image.of((folder / "elf").read_bytes())
