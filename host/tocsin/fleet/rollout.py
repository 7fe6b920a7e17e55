"""`tocsin push` and `tocsin fleet rollback`: offer a signed bundle, and see what comes of it.

Offers and blobs are retained by the broker, so an offline gateway finds them when it returns.
"""

import hashlib
import json
import secrets
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from tocsin.deploy.signing import Signing
from tocsin.fleet.pushes import Pushes
from tocsin.fleet.registry import Fleet
from tocsin.fleet.session import Session, connected
from tocsin.progress import Progress
from tocsin_edge.base.errors import TocsinError, located
from tocsin_edge.base.schema import encode
from tocsin_edge.bundles.format import take_apart
from tocsin_edge.bundles.install import read_bundle
from tocsin_edge.bundles.ledger import ROLLED_BACK
from tocsin_edge.bundles.manifest import Grader, Manifest, Rekey, Rollback
from tocsin_edge.fleet import topics

_FAILURES = ("refused", ROLLED_BACK)
_LATER, _NOT_SENT = "not yet; it will fetch it when it can", "not sent"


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
            more = f" and {count - 8} more" * (count > 8)
            lines.append(f"{', '.join(names[:8])}{more}: {outcome}")
        return "\n".join(lines)


class _Parcel:
    """One bundle, as the broker carries it."""

    def __init__(self, session: Session, content: bytes) -> None:
        self._session = session
        self.manifest, head, parts = take_apart(content)
        self.digest = hashlib.sha256(head).hexdigest()
        self._offer = topics.Offer(self.digest, len(head), secrets.token_hex(4))
        # A newer model replaces an offer that was not taken up. Each change of keys is needed.
        slots: dict[type, str] = {Rekey: self.digest[:16], Grader: "grader"}
        self._slot = f"offer/{slots.get(type(self.manifest), 'model')}"
        self._before: dict[str, bytes] = {}
        size = topics.CHUNK_BYTES
        chunks = {
            topics.blob(sha256, start // size): blob[start : start + size]
            for blob in (head, *map(bytes, parts.values()))
            for sha256 in [hashlib.sha256(blob).hexdigest()]
            for start in range(0, len(blob), size)
        }
        pushes = Pushes.load(session.fleet.folder)
        pushes.blobs[self.digest] = tuple(chunks)
        pushes.save(session.fleet.folder)
        session.retain(chunks)

    def offer(self, names: Sequence[str]) -> None:
        session, payload = self._session, json.dumps(encode(self._offer)).encode()
        self._before |= {n: session.offers.get(topics.to(n, self._slot), b"") for n in names}
        self._retain(dict.fromkeys(names, payload))

    def withdraw(self, names: Sequence[str]) -> None:
        self._retain({name: self._before[name] for name in names if name in self._before})

    def _retain(self, payloads: dict[str, bytes]) -> None:
        messages = {topics.to(name, self._slot): payload for name, payload in payloads.items()}
        self._session.retain(messages)
        self._session.offers |= messages

    def outcome(self, name: str) -> str | None:
        if not (contact := self._session.contacts.get(name)):
            return None
        refusal = contact.heartbeat.refusals.get(self._offer.push)
        return (
            f"refused: {refusal}" if refusal else contact.heartbeat.outcomes.get(self.digest[:16])
        )

    def failed(self, names: Sequence[str], kinds: tuple[str, ...] = _FAILURES) -> list[str]:
        return [name for name in names if (self.outcome(name) or "").startswith(kinds)]

    def await_outcomes(self, names: Sequence[str], seconds: float, progress: Progress) -> None:
        def done() -> bool:
            answered = sum(bool(self.outcome(name)) for name in names)
            progress(
                f"{answered} of {len(names)} gateways have answered", answered / max(len(names), 1)
            )
            return answered == len(names) or bool(self.failed(names, (ROLLED_BACK,)))

        self._session.wait(done, seconds)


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
        take_apart(content := read_bundle(bundle))
    with connected(fleet) as session:
        if not canaries and len(names) > 1 and not (canaries := _online(session, names)[:1]):
            raise TocsinError(
                "no gateway is online to go first; name one with --canary, and --wait for it"
            )
        parcel, done = _Parcel(session, content), Rollout(dict.fromkeys(names, _NOT_SENT))
        rest = [name for name in names if name not in canaries]
        if canaries:
            _send_to_canaries(parcel, session, canaries, pace, done, progress)
        if not done.failure:
            _send(parcel, session, rest, pace, done, progress)
        _forget_unused_blobs(session)
    return done


def _send_to_canaries(
    parcel: _Parcel,
    session: Session,
    names: list[str],
    pace: Pace,
    done: Rollout,
    progress: Progress,
) -> None:
    parcel.offer(names)
    parcel.await_outcomes(names, pace.wait, progress)
    if all(map(parcel.outcome, names)) and isinstance(parcel.manifest, Manifest):
        progress("Watching the canaries", 0.0)
        session.wait(lambda: bool(parcel.failed(names)), pace.soak)
    done.outcomes |= {name: parcel.outcome(name) or "no answer" for name in names}
    done.outcomes |= {
        name: "gone silent"
        for name in names
        if parcel.outcome(name) and session.contacts[name].silent
    }
    if bad := parcel.failed(names) or [
        n for n in names if done.outcomes[n] in ("no answer", "gone silent")
    ]:
        done.failure = f"stopped at the canary {bad[0]}: {done.outcomes[bad[0]]}"
        parcel.withdraw([name for name in names if name in bad or not parcel.outcome(name)])


def _send(
    parcel: _Parcel,
    session: Session,
    names: list[str],
    pace: Pace,
    done: Rollout,
    progress: Progress,
) -> None:
    parcel.offer(names)
    parcel.await_outcomes(_online(session, names), pace.wait, progress)
    done.outcomes |= {name: parcel.outcome(name) or _LATER for name in names}
    # A refusal may be one gateway's own affair. A rollback says that the model is bad.
    if bad := parcel.failed(list(done.outcomes), (ROLLED_BACK,)):
        waiting = [name for name in names if done.outcomes[name] == _LATER]
        parcel.withdraw(waiting)
        done.outcomes |= dict.fromkeys(waiting, "withdrawn") | {bad[0]: str(parcel.outcome(bad[0]))}
        done.failure = f"stopped at {bad[0]}: {done.outcomes[bad[0]]}"
    elif bad := parcel.failed(names):
        done.failure = f"{len(bad)} of {len(done.outcomes)} gateways refused it"


def roll_back(
    folder: Path,
    signing: Signing,
    to: Sequence[str],
    version: int | None,
    pace: Pace,
    progress: Progress,
) -> Rollout:
    """Away from `version`, or else from the highest that any of them has."""
    fleet = Fleet.load(folder)
    names, done = fleet.select(to), Rollout()
    with connected(fleet) as session:
        beats = [session.contacts[name].heartbeat for name in names if name in session.contacts]
        running = [int(v or 0) for b in beats for v in (b.version, (b.shadow or {}).get("version"))]
        if not (version := version or max(running, default=0)):
            raise TocsinError("none of them has reported a model; name its version with --from")
        order = signing.seal(Rollback(version=0, away_from=version))
        _send(_Parcel(session, order), session, names, pace, done, progress)
        _forget_unused_blobs(session)
    return done


def _forget_unused_blobs(session: Session) -> None:
    pushes, offered = Pushes.load(session.fleet.folder), b"".join(session.offers.values())
    unused = [
        pushes.blobs.pop(digest) for digest in list(pushes.blobs) if digest.encode() not in offered
    ]
    session.retain(dict.fromkeys({*chain(*unused)} - {*chain(*pushes.blobs.values())}, b""))
    pushes.save(session.fleet.folder)
