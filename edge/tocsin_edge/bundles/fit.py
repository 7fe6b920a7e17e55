"""Whether a model suits this site: its sensors, its outputs, and what it has been warning of."""

from collections.abc import Sequence
from contextlib import suppress

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.times import format_duration
from tocsin_edge.bundles.format import known_manifest
from tocsin_edge.bundles.ledger import Ledger
from tocsin_edge.bundles.manifest import Manifest
from tocsin_edge.bundles.storage import ModelStorage
from tocsin_edge.config import Config
from tocsin_edge.core.portable.spec import ModelSpec


def warned_of(spec: ModelSpec) -> str:
    """What a model warns of. Training it again on a longer record does not change this."""
    if forecast := spec.forecast:
        return f"{forecast.condition} within {format_duration(forecast.within)}"
    return " and ".join(sorted({alarm.label for alarm in spec.alarms})) or "nothing"


def spec_in_use(config: Config, ledger: Ledger) -> ModelSpec | None:
    """That of the newest installed model whose file can be read."""
    folder = ModelStorage(config.gateway.state_dir).folder
    for entry in ledger.models:
        with suppress(TocsinError, OSError):
            manifest = known_manifest((folder / entry.file).read_bytes(), entry.digest)
            if isinstance(manifest, Manifest):
                return manifest.spec
    return None


def misfits(config: Config, spec: ModelSpec, heard: Sequence[str]) -> list[str]:
    """`heard`: the fields that the gateway's sensors have sent."""
    lacking = config.unsupplied(spec, heard or None, only_for_model=True)
    gaps = config.routing(spec).gaps()
    return [*config.mismatches(spec), *config.conflicts(spec), *lacking, *gaps]


def check_same_warning(config: Config, old: ModelSpec, new: ModelSpec) -> None:
    """Refuse what may be another site's model, or one trained with an option forgotten."""
    lost = config.routing(old).driven_by_model() - config.routing(new).driven_by_model()
    if warned_of(new) != warned_of(old):
        change = f"it warns of {warned_of(new)}, and this gateway warns of {warned_of(old)}"
    elif lost:
        change = f"none of its alarms would drive the output {min(lost)!r}, as the model's do now"
    else:
        return
    raise TocsinError(f"{change}; {how_to_address(config)}")


def how_to_address(config: Config) -> str:
    return (
        f"if it is meant for this gateway, sign it with --site {config.gateway.name}, "
        "or install it by hand with --meant-here"
    )


def check_rollback(config: Config, before: Ledger, after: Ledger) -> None:
    """Refuse to go back to a model that leaves a gap which the one in use does not."""
    now, then = (config.routing(spec_in_use(config, state)).gaps() for state in (before, after))
    if new_gaps := [gap for gap in then if gap not in now]:
        raise TocsinError(f"under the model before, {new_gaps[0]}")
