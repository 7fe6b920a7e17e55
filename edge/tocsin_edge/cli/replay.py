"""A plain CSV record through the gateway's pipeline, with no port and no stored alarm state."""

import csv
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tocsin_edge.base.clocks import ReadingsClock
from tocsin_edge.base.errors import TocsinError, located
from tocsin_edge.base.plain_csv import PlainCsv
from tocsin_edge.base.readings import TIME_FIELD, to_report
from tocsin_edge.base.times import parse_recorded_time
from tocsin_edge.bundles.installed import load_installed
from tocsin_edge.config import ClockSource, Config
from tocsin_edge.core.pipeline import Pipeline
from tocsin_edge.core.portable.alarms import Demand
from tocsin_edge.runtime.state import GatewayState
from tocsin_edge.sensors.base import Counts

log = logging.getLogger(__name__)

_MOSTLY = 0.75  # of the rows: if so many are late, the file is upside down


def replay(
    path: Path,
    config: Config,
    also: Sequence[str] = (),
    after_row: Callable[[float, Pipeline], object] | None = None,
) -> Iterator[dict[str, Any]]:
    """Yield each alarm change. `also` are channels to read that no alarm watches."""
    model, fault = load_installed(config)
    if fault:
        raise TocsinError(fault)
    if model is None and not config.alarm:
        raise TocsinError("no model is installed and the config has no [[alarm]]; add either")
    if model is None:
        log.warning("no model is installed in %s; replaying rules only", config.gateway.state_dir)
    inputs = [channel.name for channel in model.manifest.spec.inputs.channels] if model else []
    with located(path), PlainCsv.open(path, [TIME_FIELD, *inputs]) as table:
        watched = [*inputs, *(rule.channel for rule in config.channel_rules), *also]
        config, columns = _for_record(config, table, watched)
        changes: list[dict[str, Any]] = []
        clock, counts = ReadingsClock(), Counts()
        core = GatewayState(config, clock, lambda message, _: changes.append(message.to_json()))
        for part in (each for each in config.followed_alarms if each.peer):
            log.warning("a record holds no peer's alarm, so %s is taken as clear", part.subject)
            core.pipeline.peer_alarms[part.peer, part.alarm] = Demand.OFF
        if model:
            core.set_model(model.manifest.spec, model.predictor())
        late_rows = number = 0
        for row in table.rows(names := [TIME_FIELD, *columns]):
            cells = dict(zip(names, row, strict=True))
            try:
                report = to_report(dict(cells))
                for name in report.refused:
                    raise TocsinError(
                        f"{name} is {cells[name]!r:.40}, not a number; correct that line"
                    )
                time = parse_recorded_time(cells[TIME_FIELD])
                number += 1
                late_rows += clock.last is not None and time < clock.last
                core.take([report._replace(time=time)], counts)
            except TocsinError as error:
                raise csv.Error(error) from None
            core.new_rows()
            if after_row:
                after_row(time, core.pipeline)
            while changes:  # the same record always gives the same lines
                yield {key: value for key, value in changes.pop(0).items() if key != "id"}
        if clock.last is None:
            raise TocsinError("it has a header and no rows")
        if late_rows > (number - 1) * _MOSTLY:
            raise TocsinError("its times go backward; rows must go from oldest to newest")


def _for_record(config: Config, table: PlainCsv, watched: list[str]) -> tuple[Config, list[str]]:
    """A record holds what the sensors send. But `export` writes finished values, and so must a
    column that has a channel's name where the sensor sends it under another."""
    exported = table.has("clock") or table.has("gateway_clock")
    channels, columns = {}, list[str]()
    while watched:
        name = watched.pop(0)
        settings = config.settings(name)
        source = settings.source or name
        if table.has(name) and (exported or not table.has(source)):
            settings, source = settings.unconverted(), name
        channels[name] = settings
        (watched if source != name and config.parent(name) else columns).append(source)
    site = replace(config.gateway, clock=ClockSource.READINGS)
    # With no sensors, nothing is owed to a peer and no peer is missed.
    return replace(config, gateway=site, channel=channels, sensor=()), list(dict.fromkeys(columns))
