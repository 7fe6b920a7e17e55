"""Texts as a modem takes and gives them in PDU mode (3GPP TS 23.038 and 23.040)."""

from datetime import datetime, timedelta, timezone
from typing import NamedTuple

_ALPHABET = (
    "@£$¥èéùìòÇ\nØø\rÅåΔ_ΦΓΛΩΠΨΣΘΞ\x1bÆæßÉ !\"#¤%&'()*+,-./0123456789:;<=>?"
    "¡ABCDEFGHIJKLMNOPQRSTUVWXYZÄÖÑÜ§¿abcdefghijklmnopqrstuvwxyzäöñüà"
)
_ESCAPE = 0x1B
_ESCAPED = dict(zip("^{}\\[~]|€", (20, 40, 41, 47, 60, 61, 62, 64, 101), strict=True))
_SEPTETS = {char: bytes([code]) for code, char in enumerate(_ALPHABET) if code != _ESCAPE}
_SEPTETS |= {char: bytes([_ESCAPE, code]) for char, code in _ESCAPED.items()}
# A word processor's punctuation would more than double the number of parts.
_PLAINER = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014\xa0\t\xb3", "''\"\"--  3")
_ONE_DAY = 167  # for which the network keeps trying a phone that is off
_INTERNATIONAL, _UNKNOWN_TYPE, _ALPHANUMERIC = 0x91, 0x81, 0xD0

MOST_PARTS = 10


class Parts(NamedTuple):
    wide: bool  # UCS-2, two bytes to a character, and not the GSM alphabet, a byte to a septet
    pieces: list[bytes]


class Received(NamedTuple):
    sender: str  # empty if it is a name, and no number
    text: str
    time: float | None


def split(text: str) -> Parts:
    """A part holds 160 septets or 70 wide characters, or 153 and 67 if it is one of several."""
    text = text.translate(_PLAINER)
    wide = not all(char in _SEPTETS for char in text)
    units = [char.encode("utf-16-be", "replace") if wide else _SEPTETS[char] for char in text]
    alone, among_others = (140, 134) if wide else (160, 153)
    if sum(map(len, units)) <= alone:
        return Parts(wide, [b"".join(units)])
    pieces = [b""]
    for unit in units:
        if len(pieces[-1]) + len(unit) > among_others:
            pieces.append(b"")
        pieces[-1] += unit
    return Parts(wide, pieces)


def submit(number: str, text: str, reference: int) -> list[bytes]:
    """An SMS-SUBMIT for each part. A phone joins the parts that have the same `reference`."""
    wide, pieces = split(text)
    pieces, digits = pieces[:MOST_PARTS], number.lstrip("+")
    kind = _INTERNATIONAL if number.startswith("+") else _UNKNOWN_TYPE
    padded = f"{digits}F" if len(digits) % 2 else digits
    address = bytes([len(digits), kind]) + bytes.fromhex(_swapped(padded))
    units = []
    for place, piece in enumerate(pieces, 1):
        header = bytes([5, 0, 3, reference % 256, len(pieces), place]) if pieces[1:] else b""
        if wide:
            length, data = len(header) + len(piece), header + piece
        else:
            skipped = _septets_in(len(header))
            length, data = skipped + len(piece), _packed(bytes(skipped) + piece)
            data = header + data[len(header) :]
        first = 0x51 if header else 0x11  # a submit, with a relative validity and perhaps a header
        settings = bytes([0, 8 if wide else 0, _ONE_DAY, length])
        units.append(bytes([first, 0]) + address + settings + data)
    return units


def deliver(pdu: bytes) -> Received | None:
    """Read an SMS-DELIVER that follows its service centre's address. None for anything else."""
    try:
        pdu = pdu[pdu[0] + 1 :]
        first, digits, kind = pdu[:3]
        end = 3 + (digits + 1) // 2
        coding, stamp = pdu[end + 1], pdu[end + 2 : end + 9]
        length, data = pdu[end + 9], pdu[end + 10 :]
        header = data[0] + 1 if first & 0x40 else 0
    except (IndexError, ValueError):
        return None
    if first & 3:
        return None
    sender = "" if kind & 0x70 == _ALPHANUMERIC & 0x70 else _swapped(pdu[3:end].hex())[:digits]
    if kind & 0x70 == _INTERNATIONAL & 0x70:
        sender = f"+{sender}"
    if coding & 0xCC == 0x08:
        text = data[header:length].decode("utf-16-be", "replace")
    else:
        bits = int.from_bytes(data, "little")
        text = "".join(_ALPHABET[bits >> 7 * n & 0x7F] for n in range(_septets_in(header), length))
        for char, code in _ESCAPED.items():
            text = text.replace(f"\x1b{_ALPHABET[code]}", char)
    return Received(sender, text, _time(stamp))


def _swapped(digits: str) -> str:
    return "".join(digits[at : at + 2][::-1] for at in range(0, len(digits), 2))


def _septets_in(octets: int) -> int:
    return (octets * 8 + 6) // 7


def _packed(septets: bytes) -> bytes:
    bits = sum(septet << 7 * place for place, septet in enumerate(septets))
    return bits.to_bytes((len(septets) * 7 + 7) // 8, "little")


def _time(stamp: bytes) -> float | None:
    try:
        quarters = int(_swapped(f"{stamp[6] & 0xF7:02x}")) * (-1 if stamp[6] & 8 else 1)
        digits = _swapped(stamp.hex())
        local = datetime.fromisoformat(f"20{digits[:6]}T{digits[6:12]}")
        return local.replace(tzinfo=timezone(timedelta(minutes=15 * quarters))).timestamp()
    except ValueError:
        return None
