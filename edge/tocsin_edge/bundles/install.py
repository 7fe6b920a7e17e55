"""The one way in for a bundle, whether it came by hand, on a stick or over MQTT."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.bundles.format import check_size, verify
from tocsin_edge.bundles.keys import public_key, read_public_key
from tocsin_edge.bundles.ledger import ROLLED_BACK, Ledger, Trust, entry_for
from tocsin_edge.bundles.loading import self_test
from tocsin_edge.bundles.manifest import Bundle, Manifest, Scoring
from tocsin_edge.bundles.storage import ModelStorage
from tocsin_edge.config import Config


@dataclass(frozen=True)
class Installation:
    version: int
    outcome: str
    engine: str | None = None  # that passed the self-test
    already_there: bool = False


def read_bundle(path: Path) -> bytes:
    if path.exists() and not path.is_file():
        raise TocsinError("it is not a file")
    check_size(path.stat().st_size)
    return path.read_bytes()


def trust_in(config: Config) -> Trust:
    def in_hex(paths: Sequence[Path]) -> tuple[str, ...]:
        return tuple(read_public_key(path).keyval["public"] for path in paths)

    site = config.gateway
    return Trust(in_hex(site.trusted_keys), in_hex(site.spare_keys), (site.name, *site.groups))


def check_bundle(
    content: bytes, config: Config, ledger: Ledger, heard: Sequence[str], head_only: bool = False
) -> Bundle:
    """Every rule but the self-test. `heard`: the fields that the gateway's sensors have sent."""
    trust = trust_in(config)
    known = {*trust.keys, *trust.spares, *ledger.once_trusted}
    bundle = verify(content, [public_key(bytes.fromhex(key)) for key in known], head_only)
    if outcome := _outcome(ledger, bundle):
        if outcome.startswith(ROLLED_BACK):
            raise TocsinError(f"it was {outcome}; to try it again, sign it with a higher version")
        return bundle
    ledger.admit(bundle.manifest, bundle.signer, trust)
    if isinstance(bundle.manifest, Manifest):
        spec = bundle.manifest.spec
        lacking = config.unsupplied(spec, heard or None, only_for_model=True)
        if found := [*config.mismatches(spec), *config.conflicts(spec), *lacking]:
            raise TocsinError(f"it does not fit this gateway: {found[0]}")
    return bundle


def install(
    content: bytes, config: Config, heard: Sequence[str] = (), shadow_s: float | None = None
) -> Installation:
    storage, trust, engine = ModelStorage(config.gateway.state_dir), trust_in(config), None
    ledger = storage.read()
    bundle = check_bundle(content, config, ledger, heard)
    signed, file = bundle.manifest, None
    if isinstance(signed, Scoring):
        engine, file = _self_test(bundle, config), (entry_for(signed, bundle.digest).file, content)
    if outcome := _outcome(ledger, bundle):
        stored = file and storage.folder / file[0]
        if stored and not (stored.is_file() and stored.read_bytes() == content):
            storage.change(lambda same: same, file)  # the card has damaged its copy
        return Installation(signed.version, outcome, engine, already_there=True)
    shadow = config.updates.shadow if shadow_s is None else shadow_s
    ledger = storage.change(
        lambda old: old.applying(signed, bundle.signer, bundle.digest, trust, shadow), file
    )
    return Installation(signed.version, ledger.outcomes[bundle.digest], engine)


def _outcome(ledger: Ledger, bundle: Bundle) -> str | None:
    """A ledger that was rebuilt from its files has only the start of each digest."""
    return next((o for d, o in ledger.standing().items() if bundle.digest.startswith(d)), None)


def _self_test(bundle: Bundle, config: Config) -> str:
    tested = self_test(bundle, config.gateway.engine, {})
    if tested.crashed:
        raise TocsinError(f"the model failed its self-test ({tested.problems[-1]})")
    return tested.engine.value
