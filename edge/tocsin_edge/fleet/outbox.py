"""The store is the outbox. The host says what it has, and gets what comes next, alarms first."""

import base64
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.schema import encode_sparse
from tocsin_edge.fleet.topics import Cursor
from tocsin_edge.store.database import reading

_ENOUGH_BYTES = 48_000


def latest(store: Path) -> Cursor:
    with suppress(TocsinError, OSError), reading(store) as database:
        return Cursor(*database.latest())
    return Cursor()


def records_after(store: Path, cursor: Cursor) -> dict[str, Any]:
    with reading(store) as database:
        newest = Cursor(*database.latest())
        start = cursor if cursor.store == newest.store else Cursor(newest.store)
        batches = (
            (number, [*batch[:-1], base64.b64encode(batch.rows).decode()])
            for number, batch in database.batches(start.readings)
        )
        found: dict[str, Any] = {"after": encode_sparse(cursor), "latest": encode_sparse(newest)}
        room = _ENOUGH_BYTES
        for name, records in (("alarms", database.changes(start.alarms)), ("readings", batches)):
            found[name] = []
            while room > 0 and (record := next(records, None)):
                found[name].append(record)
                room -= len(json.dumps(record))
    return found
