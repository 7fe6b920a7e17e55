"""A damage model, from its run to a gateway that has a warning model too."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.support import surveys
from tests.support.commands import EDGE, edge, refusal, tocsin
from tests.support.gateways import write_config
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.grading import severities


def test_the_gateway_grades_as_the_host_does_worst_first(river):
    surveys.survey().write_csv("known.csv")
    columns = ("--id", "building", "--categorical", "district_id", "--categorical", "village_id")
    tocsin("train", "known.csv", "--target", "grade", *columns, "--model", "lightgbm", "-o", "run")
    Path("operator.key").write_bytes((river / "operator.key").read_bytes())
    tocsin("bundle", "run", "--key", "operator.key", "-o", "damage.tocsin")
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
    tocsin("predict", "run", "new.csv", "-o", "host.csv")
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
