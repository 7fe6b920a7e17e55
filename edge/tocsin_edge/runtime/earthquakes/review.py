"""What `tocsin-edge check` says of a gateway's earthquake watch."""

from tocsin_edge.base.errors import TocsinError, describe
from tocsin_edge.bundles.storage import ModelStorage
from tocsin_edge.config import Config
from tocsin_edge.runtime.earthquakes.model import tested_model


def review_watch(config: Config) -> tuple[list[str], list[str]]:
    """Return the mistakes, and the notes."""
    mistakes, notes = [], []
    try:
        if entries := ModelStorage(config.gateway.state_dir).read().quake_models:
            tested_model(config, entries[0], {})
        else:
            notes.append(
                "no earthquake model is installed, so the alarm comes with the shaking and not "
                "before it; make one with `tocsin quake starter`"
            )
    except (TocsinError, OSError) as error:
        mistakes.append(f"the earthquake model: {describe(error)}")
    listed = sum(len(getattr(sensor, "devices", ())) or 1 for sensor in config.accelerometers)
    if config.earthquake.at_least > listed:
        notes.append(
            f"earthquake.at_least is {config.earthquake.at_least}, and the config lists {listed}; "
            "while fewer accelerometers work, the alarm needs only those that do"
        )
    return mistakes, notes
