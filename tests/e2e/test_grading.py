"""A damage model, from its run to a gateway that has a warning model too."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.support import surveys
from tests.support.commands import EDGE, edge, refusal
from tests.support.gateways import write_config
from tocsin.cli import app
from tocsin.deploy.bundle import bundle
from tocsin.evaluation.predict import predict
from tocsin.training.request import Request
from tocsin.training.train import train
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.grading.severity import severities


def test_the_gateway_grades_as_the_host_does_worst_first(river):
    surveys.trained(surveys.survey(300), models=["lightgbm"])
    Path("operator.key").write_bytes((river / "operator.key").read_bytes())
    bundle(Path("run"), Path("operator.key"), Path("damage.tocsin"))
    write_config(keys=river)
    new = surveys.survey(200, seed=1).drop("grade").with_columns(pl.col("building").cast(str))
    new[0, "building"], new[1, "roof"], new[2, "village_id"], new[3, "roof"] = (
        "=1+1",
        "glass",
        5,
        None,
    )
    new.write_csv("new.csv")
    assert "no damage model" in refusal(*EDGE, "grade", "new.csv")
    edge("install", river / "v1.tocsin")
    edge("install", "damage.tocsin")
    status = json.loads(edge("status", "--json"))
    assert (status["model"]["engine"], status["updates"]["damage_model"]) == ("native", 1)

    counts = json.loads(edge("grade", "new.csv", "-o", "graded.csv", "--json"))
    assert counts["unseen"] == {"roof": 1, "village_id": 1}
    assert counts["blank"] == {"age": new["age"].null_count(), "roof": 1}
    app(["predict", "run", "new.csv", "-o", "host.csv"], standalone_mode=False)
    ours, hosts = (
        pl.read_csv(n, schema_overrides={"building": str}) for n in ("graded.csv", "host.csv")
    )
    assert ours["prediction"].is_sorted(descending=True)
    assert "'=1+1" in ours["building"]
    ours, hosts = ours.sort("building"), hosts.sort("building")
    assert ours.select("building", "prediction").equals(hosts.select("building", "prediction"))
    np.testing.assert_array_equal(
        *(t.select("^p_.*$").cast(pl.Float32).to_numpy() for t in (ours, hosts))
    )

    new.reverse().write_csv("saved.csv", separator=";", decimal_comma=True, include_bom=True)
    assert sorted(edge("grade", "saved.csv").split()) == sorted(
        Path("graded.csv").read_text().split()
    )
    Path("typo.csv").write_text(new.head(3).with_columns(floors=pl.lit("two")).write_csv())
    assert "line 2: floors is 'two'" in refusal(*EDGE, "grade", "typo.csv")
    assert "would be lost" in refusal(*EDGE, "grade", "new.csv", "-o", "new.csv")


def test_a_model_from_a_kobo_export_grades_an_odk_export_of_new_districts(river):
    surveys.kobo_export(surveys.survey(300)).write_csv("kobo.csv", separator=";")
    run, _ = train(Request([Path("kobo.csv")], "grade", models=["logistic"]), Path("run"))
    assert (run.id_column, run.places) == ("_uuid", ("house/district", "house/village"))
    assert all(name.startswith("house/") for name in run.features)
    Path("operator.key").write_bytes((river / "operator.key").read_bytes())
    bundle(Path("run"), Path("operator.key"), Path("b"))
    write_config(keys=river)
    edge("install", "b")

    new = surveys.survey(700, seed=1).with_columns(pl.col("district_id", "village_id") + 1000)
    surveys.odk_export(new[:300].drop("grade")).write_csv("odk.csv")
    surveys.kobo_export(new[:300]).write_csv("same.csv")
    surveys.kobo_export(new[300:]).write_csv("first.csv")
    before = predict(Path("run"), [Path("odk.csv")])
    assert before.drop("KEY").equals(predict(Path("run"), [Path("same.csv")]).drop("_uuid"))
    options = ("odk.csv", "--graded", "first.csv", "--keep", "remarks", "-o")
    edge("grade", *options, "gateway.geojson")
    app(["predict", "run", *options, "host.geojson"], standalone_mode=False)
    assert Path("gateway.geojson").read_text() == Path("host.geojson").read_text()
    found = [
        each["properties"] for each in json.loads(Path("host.geojson").read_text())["features"]
    ]
    after = pl.DataFrame(found).join(before.select("KEY"), on="KEY", maintain_order="right")
    assert after["remarks"].equals(new["remarks"][:300])
    truth = new["grade"][:300].replace_strict([1, 2, 3], surveys.GRADES)
    assert (after["prediction"] == truth).mean() > (before["prediction"] == truth).mean() + 0.1


@pytest.mark.parametrize(
    ("classes", "worst", "order"),
    [
        (["1", "10", "2"], None, ["1", "2", "10"]),
        (["Grade 1", "Grade 2", "Grade 3"], "Grade 1", ["Grade 3", "Grade 2", "Grade 1"]),
        (
            ["destroyed", "heavy", "no damage", "slight"],
            None,
            ["no damage", "slight", "heavy", "destroyed"],
        ),
        (["red", "safe"], None, ["safe", "red"]),
        (["x", "y"], "x", ["y", "x"]),
    ],
)
def test_which_grade_is_worse(classes, worst, order):
    assert [
        name for _, name in sorted(zip(severities(classes, worst), classes, strict=True))
    ] == order


def test_it_is_not_guessed():
    with pytest.raises(TocsinError, match="--worst"):
        severities(["A", "B"], None)
