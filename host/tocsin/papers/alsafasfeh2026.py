"""`tocsin paper`: the tables and figures of Alsafasfeh et al. (2026), with its numbers beside ours.

Everything goes through `train` and `evaluate`, so the runs that it leaves are ordinary ones.
"""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from tocsin.evaluation.evaluate import evaluate
from tocsin.features.faults import SCENARIOS
from tocsin.papers.output import claim_folder, publish
from tocsin.progress import Progress, silent
from tocsin.records.writing import write_csv
from tocsin.report.charts import stress_line
from tocsin.simulation import worlds
from tocsin.training.request import Request
from tocsin.training.train import train

OURS = "default"
_TITLES = {"logistic": "LR", "forest": "Forest", "xgboost": "XGBoost", OURS: "Default recipe"}
_METRICS = {
    "accuracy": "Accuracy",
    "macro_precision": "Precision",
    "macro_recall": "Recall",
    "macro_f1": "F1",
}
# Its tables 4 and 5, and those points of its figure 5 that its text gives.
_PUBLISHED = {
    "logistic": ((0.968, 0.697, 0.979, 0.796), (0.706, 0.506, 0.837, 0.546)),
    "forest": ((0.999, 0.990, 0.990, 0.990), (0.890, 0.785, 0.781, 0.783)),
    "xgboost": ((0.997, 0.962, 0.980, 0.970), (0.852, 0.782, 0.911, 0.805)),
}
_PUBLISHED_STRESS: dict[str, dict[str, dict[float, float]]] = {
    "logistic": {"failure": {0.1: 0.52, 0.5: 0.43}},
    "forest": {"failure": {0.1: 0.74, 0.5: 0.57}, "extreme": {0.1: 0.80, 0.5: 0.75}},
    "xgboost": {"failure": {0.1: 0.76, 0.5: 0.57}, "noise": {0.5: 0.73}},
}


def replicate(folder: Path, progress: Progress = silent) -> dict[str, Any]:
    claim_folder(folder)
    a, b = folder / "world-a.csv", folder / "world-b.csv"
    write_csv(a, worlds.simulate("a"))
    write_csv(b, worlds.simulate("b"))
    models, curves = {}, {}
    for done, (name, title) in enumerate(_TITLES.items()):

        def show(doing: str, _: float, title: str = title, done: int = done) -> None:
            progress(f"{title}: {doing}", done / len(_TITLES))

        recipe, only = (OURS, []) if name == OURS else ("paper", [name])
        run, _ = train(Request([a], "label", recipe=recipe, models=only), folder / name, show)
        tested = evaluate(folder / name, [b], stress=True, progress=show).run.metrics
        figures = asdict(tested)
        for scenario, points in figures["stress"].items():
            known = _PUBLISHED_STRESS.get(name, {}).get(scenario, {})
            for point in points:
                point["published"] = known.get(point["severity"])
            line = stress_line(title, tested, scenario, "macro_f1", (done + 1) % len(_TITLES))
            marks = [(100 * severity, published) for severity, published in known.items()]
            curves[scenario, name] = replace(line, marks=marks)
        models[name] = {
            "title": title,
            "world_a": asdict(run.metrics.held_out) | {"published": _published(name, 0)},
            "world_b": figures["held_out"] | {"published": _published(name, 1)},
            "stress": figures["stress"],
        }
    bars = {each["title"]: [each["world_b"][key] for key in _METRICS] for each in models.values()}
    panels = {each.title: [curves[key, name] for name in models] for key, each in SCENARIOS.items()}
    found = {"models": models, "correlations": run.metrics.correlations}
    return publish(folder, "paper", found, columns=_METRICS, bars=bars, panels=panels)


def _published(name: str, world: int) -> dict[str, float] | None:
    return dict(zip(_METRICS, _PUBLISHED[name][world], strict=True)) if name in _PUBLISHED else None


def summarise(found: dict[str, Any]) -> str:
    def line(title: str, cells: list[str]) -> str:
        return (f"{title:30}" + "".join(f"{cell:16}" for cell in cells)).rstrip()

    def cell(ours: float, published: float | None) -> str:
        return f"{ours:.3f}" + ("" if published is None else f" ({published:g})")

    models = found["models"].values()
    lines = [line("Macro-F1 (the paper's)", [model["title"] for model in models])]
    for world, title in (("world_a", "World-A, held out"), ("world_b", "World-B")):
        scores = [model[world] for model in models]
        cells = [cell(s["macro_f1"], s["published"] and s["published"]["macro_f1"]) for s in scores]
        lines.append(line(title, cells))
    for name, scenario in SCENARIOS.items():
        for at in (0, -1):
            points = [model["stress"][name][at] for model in models]
            title = f"  {scenario.title}, {points[0]['severity']:.0%}"
            lines.append(line(title, [cell(p["macro_f1"], p["published"]) for p in points]))
    return "\n".join(lines)
