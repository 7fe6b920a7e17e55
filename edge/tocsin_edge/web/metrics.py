"""The status in Prometheus's text format."""

from collections.abc import Iterable
from typing import Any

from tocsin_edge.base.times import format_duration
from tocsin_edge.status import Status


def render_metrics(status: Status) -> str:
    lines = []

    def family(name: str, meaning: str, samples: Iterable[tuple[dict[str, Any], Any]]) -> None:
        kind = "counter" if name.endswith("_total") else "gauge"
        lines.extend([f"# HELP tocsin_{name} {meaning}", f"# TYPE tocsin_{name} {kind}"])
        for labels, value in samples:
            pairs = ",".join(f'{key}="{_escaped(text)}"' for key, text in labels.items())
            if value is not None:
                sample = f"tocsin_{name}{{{pairs}}}" if pairs else f"tocsin_{name}"
                lines.append(f"{sample} {float(value)!r}")

    def each(label: str, items: dict[str, Any], key: str, name: str, meaning: str) -> None:
        family(
            name, meaning, (({label: called}, getattr(item, key)) for called, item in items.items())
        )

    channels, model = status.channels, status.model
    each("channel", channels, "value", "channel_value", "The value in use.")
    each("channel", channels, "age_s", "channel_age_seconds", "Since the last usable reading.")
    each("channel", channels, "flag", "channel_flag", "The QARTOD flag of the last reading.")
    each("channel", channels, "failed", "channel_failed_total", "Readings that failed a check.")
    raised = {alarm.alarm: alarm for alarm in status.alarms}
    watched = dict.fromkeys(status.watching)
    family("alarm_raised", "1 while raised.", (({"alarm": n}, n in raised) for n in watched))
    each("alarm", raised, "acknowledged", "alarm_acknowledged", "1 once acknowledged.")
    shelved = status.shelved.items()
    family(
        "alarm_shelved_seconds", "Until the shelving ends.", (({"alarm": n}, s) for n, s in shelved)
    )
    sensors = {sensor.name: sensor for sensor in status.sensors}
    each("sensor", sensors, "connected", "sensor_connected", "1 while its port is open.")
    each("sensor", sensors, "opened", "sensor_opened_total", "Times that its port was opened.")
    each("sensor", sensors, "lines", "sensor_lines_total", "Lines read.")
    each("sensor", sensors, "bad_lines", "sensor_bad_lines_total", "Lines refused.")
    each("sensor", sensors, "bad_values", "sensor_bad_values_total", "Values refused.")
    outputs = {output.name: output for output in status.outputs}
    each("output", outputs, "sent", "output_sent_total", "Messages delivered.")
    each("output", outputs, "failures", "output_failures_total", "Failed attempts.")
    each("output", outputs, "waiting", "output_waiting", "Messages not yet delivered.")
    family("model_version", "The model in use.", [({"engine": model.engine}, model.version)])
    chances = (model.probabilities or {}).items()
    family("model_probability", "Its last answer.", (({"class": c}, p) for c, p in chances))
    if forecast := model.forecast:
        bands = {format_duration(level.ahead_s): level for level in forecast.levels}
        family(
            "forecast_level",
            "Percentiles of the watched channel at each time ahead, and of its peak.",
            (
                (
                    {"channel": forecast.channel, "ahead": ahead, "percentile": p},
                    getattr(band, f"p{p}"),
                )
                for ahead, band in {**bands, "peak": forecast.peak}.items()
                for p in (10, 50, 90)
            ),
        )
        limits = {limit.alarm: limit for limit in forecast.limits}
        each("alarm", limits, "likely_in_s", "forecast_likely_seconds", "Until its limit.")
        each("alarm", limits, "earliest_in_s", "forecast_earliest_seconds", "The same, at worst.")
    family("store_bytes", "The size of the store.", [({}, status.store.bytes)])
    family(
        "clock_trusted",
        "1 if the date can be believed.",
        [({}, status.clock_trust == "trusted")],
    )
    family("drill", "1 during a drill.", [({}, status.drill)])
    return "\n".join(lines) + "\n"


def _escaped(text: object) -> str:
    return str(text).replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
