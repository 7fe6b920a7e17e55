"""JSON for large tables, such as the state of a thousand channels.

One call of `json.dumps` stops every other thread until it ends, and holds each key and number as a
string of its own meanwhile. So this writes a few keys at a time.
"""

import json
from collections.abc import Iterator

_KEYS_A_PIECE = 16

_to_json = json.JSONEncoder(separators=(",", ":")).encode


def json_bytes(value: object) -> bytes:
    return "".join(_pieces(value)).encode()


def _pieces(value: object) -> Iterator[str]:
    if not (isinstance(value, dict) and value):
        yield _to_json(value)
        return
    items, opening = list(value.items()), "{"
    if len(items) > _KEYS_A_PIECE:
        for first in range(0, len(items), _KEYS_A_PIECE):
            yield opening + _to_json(dict(items[first : first + _KEYS_A_PIECE]))[1:-1]
            opening = ","
    else:
        for key, item in items:
            yield f"{opening}{_to_json(str(key))}:"
            yield from _pieces(item)
            opening = ","
    yield "}"
