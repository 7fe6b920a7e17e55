"""The paper's recipe and the default one, both trained on World-A and judged on World-B."""

import json
from pathlib import Path

import polars as pl
import pytest

from tocsin import runs
from tocsin.deploy import signing
from tocsin.deploy.bundle import bundle
from tocsin.evaluation import evaluate
from tocsin.evaluation.predict import predict
from tocsin.evaluation.stress import StressPlan
from tocsin.papers import alsafasfeh2026
from tocsin.simulation import worlds
from tocsin_edge.base.errors import TocsinError


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(evaluate, "FULL", StressPlan((0.1, 0.5), 1))  # a twelfth of the trials
        found = alsafasfeh2026.replicate(folder)
    return folder, found


def test_the_papers_recipe(paper):
    folder, found = paper
    run, model = runs.load(folder / "xgboost")
    assert sum(each.rows for each in run.metrics.held_out.classes) == 1757
    assert model.features[-3:] == ["hour(time)", "weekday(time)", "month(time)"]
    # A gap is the value before it, and `predict` gives what `evaluate` scored.
    world = worlds.simulate("b")
    gappy = world.with_columns(pl.when(pl.int_range(8784) % 3 != 1).then(pl.col(pl.Float64)))
    gappy.write_csv("gappy.csv")
    gappy.fill_null(strategy="forward").write_csv("held.csv")
    files = (Path("gappy.csv"), Path("held.csv"), folder / "world-b.csv")
    with_gaps, held, whole = (predict(folder / "xgboost", [file]) for file in files)
    assert with_gaps.equals(held)
    accuracy = found["models"]["xgboost"]["world_b"]["accuracy"]
    assert (whole["prediction"] == world["label"]).mean() == pytest.approx(accuracy)
    assert (whole["alarm"] == (whole["prediction"] != "none")).all()
    signing.generate_key(Path("key"))
    with pytest.raises(TocsinError, match="reads the calendar"):
        bundle(folder / "xgboost", Path("key.key"), Path("out.tocsin"))


def test_the_default_recipe_is_level_on_clean_rows_and_ahead_when_sensors_fail(paper):
    def lead(figure):
        scores = {name: figure(model)["macro_f1"] for name, model in paper[1]["models"].items()}
        return scores.pop("default") - max(scores.values())

    assert lead(lambda model: model["world_b"]) > -0.01
    assert lead(lambda model: model["stress"]["failure"][-1]) > 0.06  # from one seed
    for scenario in ("noise", "extreme"):
        for at in (0, -1):
            assert lead(lambda model, s=scenario, at=at: model["stress"][s][at]) > -0.01


def test_classes_on_a_station_compare_all_models_and_bring_one_alarm_a_hazard(paper):
    folder = paper[0] / "default"
    run, world = runs.load(folder)[0], worlds.simulate("b")
    scores = {name: each.macro_f1 for name, each in run.metrics.models.items()}
    assert set(scores) == {"logistic", "forest", "xgboost"}
    assert scores[run.model] == max(scores.values())
    assert {a.name: a.on_delay for a in run.spec.alarms} == {"earthquake": 0, "flood": 0}
    assert "seismic_magnitude" in run.spec.alarms[0].watches
    found = predict(folder, [paper[0] / "world-b.csv"])
    accuracy = paper[1]["models"]["default"]["world_b"]["accuracy"]
    # The paper's tables leave a spike out, where `predict` uses it until the next row belies it.
    right = (found["prediction"] == world["label"]).sum()
    assert right == pytest.approx(accuracy * len(world), abs=4)
    assert found.filter(world["label"] != "none")["alarm"].mean() > 0.98
    # A seismometer that reports nothing is no earthquake.
    world.with_columns(pl.col("^seismic.*$") * None).write_csv("quiet.csv")
    assert predict(folder, [Path("quiet.csv")])["alarm_earthquake"].sum() == 0


def test_the_page_has_the_papers_numbers_beside_ours(paper):
    folder, found = paper
    ours = found["models"]["xgboost"]["world_b"]["macro_f1"]
    assert f"{ours:.3f} <small>(0.805)</small>" in (folder / "paper.html").read_text()
    assert f"{ours:.3f} (0.805)" in alsafasfeh2026.summarise(found)
    assert json.loads((folder / "paper.json").read_text()) == found
    Path("mine.txt").touch()
    with pytest.raises(TocsinError, match="holds other files"):
        alsafasfeh2026.replicate(Path())
