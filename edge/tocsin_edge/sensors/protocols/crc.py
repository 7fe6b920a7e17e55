"""The three-character CRC of SDI-12, which Vaisala's ASCII protocol also uses."""


def crc_text(message: str) -> str:
    crc = 0
    for character in message:
        crc ^= ord(character) & 0xFF
        for _ in range(8):
            crc = crc >> 1 ^ 0xA001 * (crc & 1)
    return "".join(chr(0x40 | crc >> shift & 0x3F) for shift in (12, 6, 0))


def without_crc(line: str) -> str:
    if crc_text(line[:-3]) != line[-3:]:
        raise ValueError("its CRC is wrong")
    return line[:-3]
