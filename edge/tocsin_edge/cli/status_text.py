"""The status, for a terminal."""

from collections.abc import Iterator
from typing import Any

from tocsin_edge.base.text import printable
from tocsin_edge.base.times import format_duration

_FLAGS = {3: "is suspect", 4: "FAILED its checks"}
_CLOCKS = {
    "untrusted": " (its clock is not trusted)",
    "simulated": " (simulation: time comes from the readings)",
}


def roughly(seconds: float) -> str:
    unit = 3600 if seconds >= 7200 else 60 if seconds >= 120 else 1
    return format_duration(round(seconds / unit) * unit)


def render(status: dict[str, Any]) -> str:
    state = ("running" if status["running"] else "NOT RUNNING") + _CLOCKS.get(
        status["clock_trust"], ""
    )
    lines = [("Gateway", f"{status['name']}: {state}")]
    for part in (_model, _updates, _alarms, _sensors, _channels, _rest):
        lines += part(status)
    return printable("\n".join(f"{title:8} {text}" for title, text in lines))


Lines = Iterator[tuple[str, str]]


def _model(status: dict[str, Any]) -> Lines:
    model = status["model"]
    if model["version"] is None:
        yield "Model", "none"
        return
    yield "Model", f"version {model['version']}, {model['engine']} engine: {model['description']}"
    if model["fallback_reason"]:
        yield "", f"a fallback, because of {model['fallback_reason']}"
    if model["warm_up_s"]:
        yield "", f"warming up: every window is full in {roughly(model['warm_up_s'])}"


def _updates(status: dict[str, Any]) -> Lines:
    updates = status["updates"]
    if updates["on_trial"]:
        yield "", f"on trial: if it fails, version {updates['earlier'][0]} comes back"
    if shadow := updates["shadow"]:
        tally = f"disagreed on {shadow['disagreed']} of {shadow['compared']} readings"
        yield (
            "Shadow",
            f"version {shadow['version']}: {tally}, {roughly(shadow['seconds_left'])} to go",
        )
    if updates["damage_model"]:
        yield "Grading", f"damage model version {updates['damage_model']}"
    for outcome in list(updates["outcomes"].values())[-1:]:
        if outcome not in ("installed", "in shadow"):
            yield "Update", f"the last one: {outcome}"
    for path, result in updates["files"].items():
        yield "Update", f"{path}: {result}"


def _alarms(status: dict[str, Any]) -> Lines:
    if status["drill"]:
        yield "Drill", "a DRILL is under way"
    for alarm in status["alarms"]:
        kind = "fault" if alarm["source"] == "fault" else f"{alarm['severity']}, {alarm['source']}"
        marks = "".join(f", {mark}" for mark in ("acknowledged", "shelved") if alarm[mark])
        reason = f": {alarm['reason']}" if "reason" in alarm else ""
        yield "Alarm", f"{alarm['alarm']} is RAISED ({kind}{marks}){reason}"
    if not status["alarms"]:
        yield "Alarms", "none raised"
    for name, left in status["shelved"].items():
        yield "Shelved", f"{name}, for another {roughly(left)}"


def _sensors(status: dict[str, Any]) -> Lines:
    for sensor in status["sensors"]:
        link = "connected" if sensor["connected"] else "NOT CONNECTED"
        refused = f"refused {sensor['bad_lines']} lines and {sensor['bad_values']} values"
        yield "Sensor", f"{sensor['name']}: {link}, {sensor['lines']} lines; {refused}"
        if sensor["problem"]:
            yield "", sensor["problem"]
        if sensor["last_problem"]:
            yield "", f"last refused: {sensor['last_problem']}"


def _channels(status: dict[str, Any]) -> Lines:
    width = max(map(len, status["channels"]), default=0)
    units = max((len(channel["unit"] or "") for channel in status["channels"].values()), default=0)
    for name, channel in status["channels"].items():
        value = "-" if channel["value"] is None else f"{channel['value']:g}"
        age = "never read" if channel["age_s"] is None else f"{roughly(channel['age_s'])} old"
        text = f"{name:{width}} {value:>10} {channel['unit'] or '':{units}}"
        text += f"  {channel['quality']}, {age}"
        if flag := _FLAGS.get(channel["flag"]):
            text += f"; the last raw value, {channel['raw']:g}, {flag}"
        yield "Channel", text


def _rest(status: dict[str, Any]) -> Lines:
    for output in status["outputs"]:
        trouble = f"; FAILING, {output['waiting']} waiting: {output['problem']}" * bool(
            output["problem"]
        )
        yield "Output", f"{output['name']}: {output['sent']} sent{trouble}"
    store, page = status["store"], status["page"]
    used = f"{store['bytes'] / 1e6:.1f} of {store['max_bytes'] / 1e6:.0f} MB"
    yield "Store", used + f"; {store['problem']}" * bool(store["problem"])
    if fleet := status["fleet"]:
        yield "Fleet", f"{fleet['broker']}: {fleet['problem'] or 'connected'}"
    if page["url"] or page["problem"]:
        yield "Page", page["url"] or f"none: {page['problem']}"
