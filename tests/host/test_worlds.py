import polars as pl
import pytest

from tests.support.commands import tocsin
from tocsin.simulation import worlds


@pytest.mark.parametrize(("world", "floods", "quakes"), [("a", 170, 165), ("b", 870, 84)])
def test_class_counts_are_near_the_papers(world, floods, quakes):
    labels = worlds.simulate(world)["label"]
    assert len(labels) == 8784
    assert (labels == "flood").sum() == pytest.approx(floods, rel=0.15)
    assert (labels == "earthquake").sum() == pytest.approx(quakes, rel=0.15)


def test_the_written_file_follows_the_papers_distributions_and_rule():
    tocsin("simulate", "--world", "a", "-o", "a.csv")
    frame = pl.read_csv("a.csv")
    assert frame["temperature_c"].mean() == pytest.approx(25, abs=0.2)
    assert frame["temperature_c"].std() == pytest.approx(5, abs=0.2)
    assert frame["seismic_magnitude"].mean() == pytest.approx(1, abs=0.05)
    assert frame.filter(pl.col("rain_mm") > 0)["rain_mm"].mean() == pytest.approx(1.8 * 4, rel=0.1)
    assert frame.select(pl.corr("temperature_c", "humidity_pct")).item() < -0.8
    for row in frame.iter_rows(named=True):
        quake = (
            row["seismic_frequency"] < 3
            and row["seismic_depth_km"] < 15
            and row["seismic_magnitude"] > 3.5
        )
        flood = row["flow_rate_m3s"] > 150 and row["wind_speed_ms"] > 6 and row["humidity_pct"] > 70
        assert row["label"] == ("earthquake" if quake else "flood" if flood else "none")


def test_a_seed_fixes_the_year():
    assert worlds.simulate("b", 7).equals(worlds.simulate("b", 7))
    assert not worlds.simulate("b", 7).equals(worlds.simulate("b", 8))
