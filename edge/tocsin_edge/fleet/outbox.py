"""The store is the outbox. The host says what it has, and gets what comes next, alarms first."""

import base64
import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.schema import encode_sparse
from tocsin_edge.fleet.topics import Cursor
from tocsin_edge.store.database import Database, reading

TABLES = ("alarms", "readings")
_ENOUGH_BYTES = 48_000


def latest(store: Path) -> Cursor:
    with suppress(TocsinError, OSError), reading(store) as database:
        return Cursor(*database.latest())
    return Cursor()


def records(database: Database, table: str, after: int = 0) -> Iterator[tuple[int, object]]:
    """Each record's number, and its content as it is sent."""
    if table == "alarms":
        yield from database.changes(after)
    else:
        for number, batch in database.batches(after):
            yield number, [*batch[:-1], base64.b64encode(batch.rows).decode()]


def fingerprint(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]


def records_after(store: Path, cursor: Cursor) -> dict[str, Any]:
    """The next piece. A store that was restored from a backup uses its numbers again, so the piece
    has the fingerprints of the records at the cursor, for the host to compare with its own."""
    with reading(store) as database:
        newest = Cursor(*database.latest())
        start = cursor if cursor.store == newest.store else Cursor(newest.store)
        piece = {"after": encode_sparse(cursor), "latest": encode_sparse(newest), "at_cursor": {}}
        room = _ENOUGH_BYTES
        for table, after in zip(TABLES, (start.alarms, start.readings), strict=True):
            piece[table] = []
            for number, content in records(database, table, after - 1):
                if number == after:
                    piece["at_cursor"][table] = fingerprint(content)
                elif room > 0:
                    piece[table].append((number, content))
                    room -= len(json.dumps(content))
                else:
                    break
    return piece
