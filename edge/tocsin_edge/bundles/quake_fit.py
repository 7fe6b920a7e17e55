"""Whether an earthquake model suits this site."""

from contextlib import suppress

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.bundles.ledger import Ledger
from tocsin_edge.bundles.manifest import QuakeManifest
from tocsin_edge.bundles.storage import ModelStorage
from tocsin_edge.config import Config
from tocsin_edge.seismic.features import FEATURES, OUTPUTS
from tocsin_edge.seismic.motion import DEFINITION
from tocsin_edge.seismic.units import parse_limit

_DEFAULT_LIMIT = "80gal"


def own_limit(config: Config) -> float:
    """Return the limit that holds while there is no model."""
    return parse_limit(config.earthquake.limit or _DEFAULT_LIMIT)


def misfit(manifest: QuakeManifest, config: Config) -> str | None:
    """Return why this gateway cannot use that model, if it cannot."""
    if manifest.definition != DEFINITION or manifest.shape != (len(FEATURES), OUTPUTS):
        return "it needs features that this gateway does not know; upgrade the gateway"
    if config.earthquake.limit and abs(manifest.limit / own_limit(config) - 1) > 0.01:
        limits = f"{manifest.limit:g} gal, and [earthquake] has limit = {config.earthquake.limit!r}"
        return f"it warns of {limits}; make them the same, or take limit out of the config"
    return None


def check_quake_model(config: Config, ledger: Ledger, new: QuakeManifest, is_meant: bool) -> None:
    """Refuse to install a model that does not fit, or that may be another site's."""
    # A running gateway asks only `misfit`, and these would add to its memory.
    from tocsin_edge.bundles.fit import how_to_address
    from tocsin_edge.bundles.format import known_manifest

    if not config.accelerometers:
        raise TocsinError("it warns of earthquakes, and no [[sensor]] here is an accelerometer")
    if why := misfit(new, config):
        raise TocsinError(why)
    old = None
    if ledger.quake_models and not is_meant:
        entry = ledger.quake_models[0]
        with suppress(TocsinError, OSError):
            path = ModelStorage(config.gateway.state_dir).folder / entry.file
            old = known_manifest(path.read_bytes(), entry.digest)
    if isinstance(old, QuakeManifest) and old.limit != new.limit:
        change = f"it warns of {new.limit:g} gal, and this gateway warns of {old.limit:g} gal"
        raise TocsinError(f"{change}; {how_to_address(config)}")
