"""The CRC-16 that Modbus, SDI-12 and Vaisala's ASCII protocol share."""


def _crc16(data: bytes, crc: int) -> int:
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0xA001 if crc & 1 else crc >> 1
    return crc


def modbus_crc(data: bytes) -> bytes:
    return _crc16(data, 0xFFFF).to_bytes(2, "little")


def crc_text(message: str) -> str:
    """SDI-12 writes it as three characters."""
    crc = _crc16(message.encode("latin-1", "replace"), 0)
    return "".join(chr(0x40 | crc >> shift & 0x3F) for shift in (12, 6, 0))


def without_crc(line: str) -> str:
    if crc_text(line[:-3]) != line[-3:]:
        raise ValueError("its CRC is wrong")
    return line[:-3]
