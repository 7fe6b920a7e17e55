"""`tocsin push` and `tocsin fleet rollback`: offer a signed bundle, and see what comes of it.

Offers and blobs are retained by the broker, so an offline gateway finds them when it returns.
"""

import hashlib
import json
import secrets
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from tocsin.deploy.signing import Signing
from tocsin.fleet.registry import Fleet
from tocsin.fleet.session import Session, connected
from tocsin.progress import Progress
from tocsin_edge.base.errors import TocsinError, located
from tocsin_edge.base.schema import encode_sparse
from tocsin_edge.bundles.format import take_apart
from tocsin_edge.bundles.install import read_bundle
from tocsin_edge.bundles.ledger import ROLLED_BACK
from tocsin_edge.bundles.manifest import (
    Grader,
    Manifest,
    QuakeManifest,
    QuakeRollback,
    Rekey,
    Rollback,
    Signed,
)
from tocsin_edge.fleet import topics

_FAILURES = ("refused", ROLLED_BACK)
_LATER, _NOT_SENT = "not yet; it will fetch it when it can", "not sent"

_Pieces = tuple[Signed, bytes, Mapping[str, memoryview]]  # a bundle, taken apart


@dataclass(frozen=True)
class Pace:
    wait: float
    soak: float = 0.0
    canaries: Sequence[str] = ()


@dataclass
class Rollout:
    outcomes: dict[str, str] = field(default_factory=dict)
    failure: str | None = None

    def summary(self) -> str:
        lines = []
        for outcome, count in Counter(self.outcomes.values()).items():
            names = [name for name, its in self.outcomes.items() if its == outcome]
            more = f" and {count - 8} more" if count > 8 else ""
            lines.append(f"{', '.join(names[:8])}{more}: {outcome}")
        return "\n".join(lines)


class _Sender:
    """Puts one bundle on the broker, offers it to gateways, and notes their answers in `result`."""

    def __init__(
        self, session: Session, bundle: _Pieces, names: list[str], pace: Pace, progress: Progress
    ) -> None:
        self._session, self._pace, self._progress = session, pace, progress
        self._manifest, head, parts = bundle
        digest = hashlib.sha256(head).hexdigest()
        self._offer = topics.Offer(digest, len(head), secrets.token_hex(4))
        # A newer model replaces an offer that was not taken up. Each change of keys is needed.
        slots: dict[type, str] = {Rekey: digest[:16], Grader: "grader"}
        slots |= {QuakeManifest: "quake", QuakeRollback: "quake"}
        self._slot = f"offer/{slots.get(type(self._manifest), 'model')}"
        self._offers_before = dict(session.offers)
        self.result = Rollout(dict.fromkeys(names, _NOT_SENT))
        self._upload([head, *map(bytes, parts.values())])

    def send_to_canaries(self, names: list[str]) -> None:
        outcomes = self.result.outcomes
        self._offer_to(names, awaited=names)
        if all(map(self._outcome, names)) and isinstance(self._manifest, Manifest | QuakeManifest):
            self._progress("Watching the canaries", 0.0)
            self._session.wait(lambda: bool(self._failed(names)), self._pace.soak)
        for name in names:
            outcomes[name] = self._outcome(name) or "no answer"
            if self._outcome(name) and self._session.contacts[name].silent:
                outcomes[name] = "gone silent"
        unheard = [name for name in names if outcomes[name] in ("no answer", "gone silent")]
        if bad := self._failed(names) or unheard:
            self.result.failure = f"stopped at the canary {bad[0]}: {outcomes[bad[0]]}"
            self._withdraw([name for name in names if name in bad or not self._outcome(name)])

    def send(self, names: list[str]) -> None:
        outcomes = self.result.outcomes
        self._offer_to(names, awaited=_online(self._session, names))
        outcomes |= {name: self._outcome(name) or _LATER for name in names}
        # A refusal may be one gateway's own affair. A rollback says that the model is bad.
        if bad := self._failed(list(outcomes), (ROLLED_BACK,)):
            waiting = [name for name in names if outcomes[name] == _LATER]
            self._withdraw(waiting)
            outcomes |= dict.fromkeys(waiting, "withdrawn") | {bad[0]: str(self._outcome(bad[0]))}
            self.result.failure = f"stopped at {bad[0]}: {outcomes[bad[0]]}"
        elif bad := self._failed(names):
            self.result.failure = f"{len(bad)} of {len(outcomes)} gateways refused it"

    def _upload(self, blobs: list[bytes]) -> None:
        size, chunks = topics.CHUNK_BYTES, {}
        for blob in blobs:
            sha256 = hashlib.sha256(blob).hexdigest()
            for start in range(0, len(blob), size):
                chunks[topics.blob(sha256, start // size)] = blob[start : start + size]
        pushes = self._session.fleet.load_pushes()
        pushes.blobs[self._offer.sha256] = tuple(chunks)
        self._session.fleet.save_pushes(pushes)
        self._session.retain(chunks)

    def _offer_to(self, names: list[str], awaited: list[str]) -> None:
        def done() -> bool:
            count, total = sum(bool(self._outcome(name)) for name in awaited), len(awaited)
            self._progress(f"{count} of {total} gateways have answered", count / max(total, 1))
            return count == total or bool(self._failed(awaited, (ROLLED_BACK,)))

        payload = json.dumps(encode_sparse(self._offer)).encode()
        self._retain({topics.to(name, self._slot): payload for name in names})
        self._session.wait(done, self._pace.wait)

    def _withdraw(self, names: list[str]) -> None:
        slots = [topics.to(name, self._slot) for name in names]
        self._retain({slot: self._offers_before.get(slot, b"") for slot in slots})

    def _retain(self, offers: dict[str, bytes]) -> None:
        self._session.retain(offers)
        self._session.offers |= offers

    def _outcome(self, name: str) -> str | None:
        if not (contact := self._session.contacts.get(name)):
            return None
        if refusal := contact.heartbeat.refusals.get(self._offer.push):
            return f"refused: {refusal}"
        return contact.heartbeat.outcomes.get(self._offer.sha256[:16])

    def _failed(self, names: list[str], kinds: tuple[str, ...] = _FAILURES) -> list[str]:
        return [name for name in names if (self._outcome(name) or "").startswith(kinds)]


def _online(session: Session, names: Sequence[str]) -> list[str]:
    return [
        name for name in names if name in session.contacts and not session.contacts[name].silent
    ]


def push(folder: Path, bundle: Path, to: Sequence[str], pace: Pace, progress: Progress) -> Rollout:
    fleet = Fleet.load(folder)
    names, canaries = fleet.select(to), fleet.select(pace.canaries)
    if outside := [name for name in canaries if name not in names]:
        raise TocsinError(f"the canary {outside[0]!r} is not among the gateways given with --to")
    with located(bundle):
        pieces = take_apart(read_bundle(bundle))
    with connected(fleet) as session:
        if not canaries and len(names) > 1 and not (canaries := _online(session, names)[:1]):
            raise TocsinError(
                "no gateway is online to go first; name one with --canary, and --wait for it"
            )
        sender = _Sender(session, pieces, names, pace, progress)
        if canaries:
            sender.send_to_canaries(canaries)
        if not sender.result.failure:
            sender.send([name for name in names if name not in canaries])
        _forget_unused_blobs(session)
    return sender.result


def roll_back(
    folder: Path,
    signing: Signing,
    to: Sequence[str],
    version: int | None,
    pace: Pace,
    progress: Progress,
    earthquake: bool = False,
) -> Rollout:
    """Away from `version`, or else from the highest that any of them has."""
    fleet = Fleet.load(folder)
    names = fleet.select(to)
    with connected(fleet) as session:
        beats = [session.contacts[name].heartbeat for name in names if name in session.contacts]
        running = [int(v or 0) for b in beats for v in (b.version, (b.shadow or {}).get("version"))]
        if earthquake:
            running = [beat.details.earthquake_version or 0 for beat in beats]
        if not (version := version or max(running, default=0)):
            raise TocsinError("none of them has reported a model; name its version with --from")
        kind = QuakeRollback if earthquake else Rollback
        order = signing.seal(kind(version=0, away_from=version))
        sender = _Sender(session, take_apart(order), names, pace, progress)
        sender.send(names)
        _forget_unused_blobs(session)
    return sender.result


def _forget_unused_blobs(session: Session) -> None:
    pushes, offered = session.fleet.load_pushes(), b"".join(session.offers.values())
    unused = [
        pushes.blobs.pop(digest) for digest in list(pushes.blobs) if digest.encode() not in offered
    ]
    session.retain(dict.fromkeys({*chain(*unused)} - {*chain(*pushes.blobs.values())}, b""))
    session.fleet.save_pushes(pushes)
