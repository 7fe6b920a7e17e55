"""paper.html: the early-warning paper's tables and figures, rebuilt."""

from dataclasses import replace
from typing import Any

from tocsin.features.faults import SCENARIOS
from tocsin.report import plots
from tocsin.report.context import stress_line
from tocsin.report.page import templates

_BARS = {"accuracy": "Accuracy", "macro_precision": "Precision", "macro_recall": "Recall"}
_BARS |= {"macro_f1": "F1"}


def render_paper(found: dict[str, Any]) -> str:
    models, panels = list(found["models"].values()), {}
    for name, scenario in SCENARIOS.items():
        lines = []
        for at, model in enumerate(models):
            points, colour = model["stress"][name], (at + 1) % len(models)
            line = stress_line(
                model["title"], model["world_b"]["macro_f1"], points, "macro_f1", colour
            )
            marks = [(100 * p["severity"], p["published"]) for p in points if p["published"]]
            lines.append(replace(line, marks=marks))
        panels[scenario.title] = lines
    bars = {model["title"]: [model["world_b"][key] for key in _BARS] for model in models}
    return (
        templates()
        .get_template("paper.html")
        .render(
            found,
            columns=_BARS,
            bars=plots.bars(list(_BARS.values()), bars),
            stress=plots.panels(panels, "Macro-F1", alike=True, height=3.2),
        )
    )
