"""`tocsin fleet collect`: copies each gateway's store, a piece at a time.

A piece is stored in one transaction with the cursor that follows it, and only if it starts at the
stored cursor. So nothing is missed or stored twice, whatever the link or either end does.
"""

import base64
import json
import logging
import sqlite3
import time
import zlib
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Any

from tocsin.fleet.registry import Fleet
from tocsin.fleet.session import Session, connected
from tocsin.fleet.status import silence
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.schema import decode, encode, encode_sparse
from tocsin_edge.base.times import format_time
from tocsin_edge.core.channel_names import kind_from_name
from tocsin_edge.core.portable.channels import ChannelKind
from tocsin_edge.fleet import topics
from tocsin_edge.fleet.topics import Cursor
from tocsin_edge.store import export
from tocsin_edge.store.database import Batch, Database, pack, unpack

log = logging.getLogger(__name__)

_NO_CAP = 1 << 40
_ASK_AGAIN_S = 10.0
_EXPORT_EVERY_S = 3600.0


@dataclass
class Collected:
    alarms: int = 0
    rows: int = 0
    overwritten: int = 0  # batches that the gateway's cap took before they were fetched
    up_to_date: bool = False
    file: Path | None = None

    def __str__(self) -> str:
        text = f"{self.rows} new rows and {self.alarms} alarm changes"
        if self.file:
            text += f", in {self.file}"
        if not self.up_to_date:
            text += "; not reached, or not finished"
        if self.overwritten:
            text += f"; {self.overwritten} older batches had been overwritten"
        return text


class _Copy:
    """The host's copy of one gateway's store."""

    def __init__(self, folder: Path, name: str) -> None:
        self._path, self.name = folder / "collected" / f"{name}.sqlite", name
        self.done = Collected()
        self.asked_at = -inf
        self.kinds: dict[str, ChannelKind] = {}
        self.cursor = Cursor()
        if self._path.exists():
            with self._open() as database:
                self.cursor = decode(Cursor, database.state("cursor") or {})
                self.kinds = decode(dict[str, ChannelKind], database.state("kinds") or {})

    def _open(self) -> closing[Database]:
        return closing(Database.for_writing(self._path, _NO_CAP))

    def take(self, piece: dict[str, Any]) -> list[dict[str, Any]]:
        """The alarm changes that are new."""
        latest, start = decode(Cursor, piece["latest"], skip_unknown=True), self.cursor
        if decode(Cursor, piece["after"], skip_unknown=True) != start:
            return []
        at = start if start.store == latest.store else Cursor(latest.store)
        alarms = [(int(number), dict(change)) for number, change in piece["alarms"]]
        batches = [(int(number), *_checked(batch)) for number, batch in piece["readings"]]
        cursor = Cursor(
            at.store,
            alarms[-1][0] if alarms else at.alarms,
            batches[-1][0] if batches else at.readings,
        )
        with self._open() as database:
            if decode(Cursor, database.state("cursor") or {}) != start:
                raise TocsinError(f"{self._path}: another `fleet collect` is running; stop one")
            state = {"cursor": pack(encode(cursor)), "kinds": pack(encode(self.kinds))}
            database.write([json.dumps(c) for _, c in alarms], [b for _, b, _ in batches], state)
        done, self.cursor, self.asked_at = self.done, cursor, -inf
        done.alarms += len(alarms)
        done.rows += sum(rows for *_, rows in batches)
        done.overwritten += cursor.readings - at.readings - len(batches)
        done.up_to_date = cursor == latest or not (alarms or batches)
        return [change | {"gateway": self.name} for _, change in alarms]

    def export(self) -> None:
        if self._path.exists():
            self.done.file = self._path.with_suffix(".csv")
            with self._open() as database:
                export.write_readings(
                    database, self.done.file, lambda n: self.kinds.get(n) or kind_from_name(n)
                )
                export.write_alarms(database, self._path.with_name(f"{self.name}.alarms.csv"))


def _checked(sent: list[Any]) -> tuple[Batch, int]:
    """One that could not be exported must not be stored. Also gives its number of rows."""
    boot, offset, trust, packed = sent
    batch = Batch(str(boot), float(offset), str(trust), base64.b64decode(packed))
    if batch.trust not in ("trusted", "untrusted", "simulated"):
        raise ValueError(batch.trust)
    rows = unpack(batch.rows)
    for moment, readings, notes in rows:
        format_time(moment + batch.offset)
        for name, value, *_ in (*readings, *notes):
            if not isinstance(name, str) or type(value) is not float:
                raise TypeError(name)
    return batch, len(rows)


class _Collector:
    def __init__(self, session: Session, on_change: Callable[[object], None]) -> None:
        self._session, self._on_change = session, on_change
        self.copies = {name: _Copy(session.fleet.folder, name) for name in session.fleet.gateways}
        self._silent: set[str] = set()
        self._progress_at = time.monotonic()
        session.on_records = self._take

    def _take(self, name: str, payload: bytes) -> None:
        try:
            changes = self.copies[name].take(json.loads(payload))
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError, zlib.error):
            log.warning("%s sent records that cannot be read", name)
            return
        self._progress_at = time.monotonic()
        for change in changes:
            self._on_change(change)

    def ask(self) -> bool:
        """Whether every gateway that is online has been caught up with."""
        behind = False
        for name, copy in self.copies.items():
            contact = self._session.contacts.get(name)
            if (silent := not contact or contact.silent) != (name in self._silent):
                self._silent ^= {name}
                change = {"time": format_time(time.time()), "gateway": name} | silence(contact)
                self._on_change(change | {"state": "raised" if silent else "cleared"})
            if silent or not contact:
                continue
            kinds = {channel: kind for channel, (kind, _) in contact.heartbeat.channels.items()}
            copy.kinds |= decode(dict[str, ChannelKind], kinds, skip_unknown=True)
            theirs, ours = contact.heartbeat.latest, copy.cursor
            if not theirs.store or (copy.done.up_to_date and not theirs.is_past(ours)):
                continue
            behind, copy.done.up_to_date = True, False
            if time.monotonic() > copy.asked_at + _ASK_AGAIN_S:
                copy.asked_at = time.monotonic()
                want = json.dumps(encode_sparse(ours)).encode()
                self._session.send(topics.to(name, "want"), want)
        return not behind

    @property
    def idle_s(self) -> float:
        return time.monotonic() - self._progress_at

    def follow(self) -> None:
        while True:
            self._session.wait(lambda: self.ask() and False, _EXPORT_EVERY_S)
            self.export()

    def export(self) -> None:
        for copy in self.copies.values():
            copy.export()


def collect(
    folder: Path, timeout: float, follow: bool, on_change: Callable[[object], None]
) -> dict[str, Collected]:
    """Ends when all are caught up with, or when nothing has come for `timeout` seconds."""
    with connected(Fleet.load(folder)) as session:
        try:
            collector = _Collector(session, on_change)
            if follow:
                with suppress(KeyboardInterrupt):
                    collector.follow()
            else:
                session.wait(lambda: collector.ask() or collector.idle_s > timeout, inf)
            collector.export()
        except sqlite3.Error as error:
            raise TocsinError(f"{folder / 'collected'}: {error}") from None
    return {name: copy.done for name, copy in collector.copies.items()}
