"""What `tocsin-edge status` and the status page report."""

from contextlib import suppress
from math import isfinite
from typing import Any

from tocsin_edge.base.times import format_time
from tocsin_edge.bundles.installed import load_installed
from tocsin_edge.bundles.storage import ModelStorage
from tocsin_edge.config import Config
from tocsin_edge.core.intake import ChannelInput
from tocsin_edge.core.monitors import Monitor
from tocsin_edge.core.pipeline import MODEL_FAULT
from tocsin_edge.core.portable.alarms import Demand
from tocsin_edge.core.portable.channels import Quality
from tocsin_edge.core.portable.history import History
from tocsin_edge.core.quality import Flag
from tocsin_edge.runtime import control_socket
from tocsin_edge.runtime.model_supervisor import describe_ledger
from tocsin_edge.runtime.state import GatewayState
from tocsin_edge.store.restore import ALARMS, HISTORY, database_path, load_state


def stopped_core(config: Config) -> GatewayState:
    """What a gateway would start with."""
    site = config.gateway
    clock = site.new_clock()
    core, state = GatewayState(config, clock, lambda *_: None), load_state(site)
    model, fault = load_installed(config, state.get(ALARMS, {}).get("failures"))
    core.set_model(model, fault or ModelStorage(site.state_dir).read().fault)
    core.restore(state)
    (monitor,) = core.pipeline.named(MODEL_FAULT)
    monitor.events(0.0, monitor.alarm.step(clock.now(), monitor.demand(0.0)))
    return core


def fields_heard(config: Config) -> list[str]:
    live = control_socket.ask(config.gateway.state_dir, "status")
    return list((live or load_state(config.gateway).get(HISTORY, {})).get("heard", ()))


def when_stopped(config: Config) -> dict[str, Any]:
    idle = {"sensors": [], "outputs": [], "page": {"url": None, "problem": None}}
    updates: dict[str, Any] = describe_ledger(ModelStorage(config.gateway.state_dir).read()) | {
        "files": {}
    }
    stored = {"running": False, "store": store(config), "updates": updates, "fleet": None}
    return snapshot(stopped_core(config)) | stored | idle


def snapshot(core: GatewayState) -> dict[str, Any]:
    moment, pipeline = core.clock.moment(), core.pipeline
    now = moment.monotonic
    return {
        "name": core.config.gateway.name,
        "time": format_time(moment.wall),
        "clock": core.config.gateway.clock.value,
        "clock_trust": moment.trust,
        "drill": core.drilling,
        "model": _model(core, now),
        "channels": {
            name: _channel(history, core.intake.feeds.get(name), now)
            for name, history in pipeline.histories.items()
        },
        "alarms": [_alarm(monitor, now) for monitor in pipeline.monitors if monitor.alarm.sounding],
        "shelved": {
            monitor.id.name: round(monitor.alarm.shelved_until - now, 3)
            for monitor in pipeline.monitors
            if monitor.alarm.shelved_until is not None
        },
        "watching": [monitor.id.name for monitor in pipeline.monitors],
        "heard": core.heard(),
    }


def store(config: Config, problem: str | None = None, lost: int = 0) -> dict[str, Any]:
    path, size = database_path(config.gateway), 0
    for name in (path.name, f"{path.name}-wal"):
        with suppress(OSError):
            size += path.with_name(name).stat().st_size
    cap = config.store.max_size
    return {"bytes": size, "max_bytes": cap, "problem": problem or None, "lost_batches": lost}


def _alarm(monitor: Monitor, now: float) -> dict[str, Any]:
    alarm = monitor.alarm
    return {
        "alarm": monitor.id.name,
        "state": "acknowledged" if alarm.acknowledged else "raised",
        "source": monitor.id.source.value,
        "severity": monitor.severity.value,
        "acknowledged": alarm.acknowledged,
        "shelved": alarm.shelved_until is not None,
        "blind": alarm.demand is Demand.UNKNOWN,
        **monitor.cause,
        **{key: value for key, value in monitor.explain(now).items() if value},
    }


def _model(core: GatewayState, now: float) -> dict[str, Any]:
    model, pipeline = core.model, core.pipeline
    if model is None:
        return {"version": None, "engine": None}
    spec = model.manifest.spec
    return {
        "version": model.manifest.version,
        "engine": model.engine.value,
        "fallback_reason": model.fallback_reason,
        "description": model.manifest.description,
        "warm_up_s": round(spec.inputs.warm_up_left(pipeline.histories, now), 3),
        "probabilities": dict(zip(spec.classes, map(_number, pipeline.probabilities), strict=True)),
    }


def _channel(history: History, feed: ChannelInput | None, now: float) -> dict[str, Any]:
    quality = history.quality(now)
    flag = feed.flag if feed else Flag.NOT_EVALUATED
    return {
        "value": history.last if quality in (Quality.FRESH, Quality.HELD) else None,
        "age_s": _number(now - history.last_time),
        "quality": quality.value,
        "kind": history.channel.kind.value,
        "unit": history.channel.unit,
        "flag": int(Flag.MISSING if quality is Quality.MISSING and flag is not Flag.FAIL else flag),
        "raw": feed.raw if feed else history.last if isfinite(history.last) else None,
        "failed": feed.failed if feed else 0,
    }


def _number(value: float) -> float | None:
    return round(value, 4) if isfinite(value) else None
