"""`tocsin quake`: the features' two forms, the readers, the starter model and training."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.spatial.transform import Rotation

from tests.support import commands, needs
from tests.support.shaking import earthquake, quiet, reaches, write_csv
from tocsin import runs
from tocsin.quake import fit, run, train
from tocsin.quake.accelerogram import Accelerogram
from tocsin.quake.frames import frames_of
from tocsin.quake.reading import read_accelerograms
from tocsin.quake.starter import SHIPPED
from tocsin.records.options import DEFAULTS
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.seismic.detector import Detector
from tocsin_edge.seismic.intensity import Intensity, IntensityMeter


def record_of(samples, rate=100.0):
    return Accelerogram.of("made-up", np.arange(len(samples)) / rate, samples)


def read(place, unit=None):
    return list(read_accelerograms(Path(place), unit, DEFAULTS))


@pytest.fixture(scope="module")
def first_alarm():
    _, model = run.load(SHIPPED)

    def first_alarm(samples, rate=100.0, limit=80.0):
        frames = frames_of(record_of(samples, rate))
        answers = model.predict(frames.rows) if len(frames.rows) else np.empty((0, 2))
        return frames.first_alarm(run.thresholds_for(limit), answers)

    return first_alarm


@pytest.mark.parametrize("rate", [25, 31.25, 100, 250])
def test_the_host_s_frames_are_the_gateway_s_to_the_last_bit(rate):
    samples = Rotation.from_euler("y", 30, degrees=True).apply(earthquake(rate=rate))
    fast, detector = frames_of(record_of(samples, rate)), Detector(rate, samples[0].tolist())
    slow = [f for block in np.array_split(samples, 37) for f in detector.frames(block.T.tolist())]
    asked = [frame for frame in slow if frame.row]
    assert len(asked) > 100
    assert np.array_equal(np.array([frame.row for frame in asked], np.float32), fast.rows)
    assert [frame.sample / rate for frame in asked] == fast.times[fast.plausible].tolist()
    assert [f.shaking for f in slow if f.shaking] == fast.shaking[fast.shaking > 0].tolist()


def test_the_starter_warns_alike_whatever_the_rate_resolution_mounting_or_start(first_alarm):
    samples = earthquake(peak=300, before=30)
    alarm = first_alarm(samples)
    assert 30 < alarm < reaches(samples) / 100 - 2
    others = [
        *(first_alarm(earthquake(300, rate, before=30), rate) for rate in (31.25, 50, 250)),
        first_alarm(np.round((quiet(45, floor=0.3) - quiet(45) + samples) / 0.48) * 0.48),
        first_alarm(Rotation.from_euler("xy", (70, 40), degrees=True).apply(samples)),
        first_alarm(samples[2504:]) + 25.04,
    ]
    assert others == pytest.approx([alarm] * 6, abs=0.6)


def test_the_starter_keeps_quiet_for_weak_shaking_and_follows_its_limit(first_alarm):
    assert first_alarm(quiet(60, floor=3)) == first_alarm(earthquake(peak=15)) == np.inf
    assert first_alarm(earthquake(peak=60), limit=25) < np.inf
    assert first_alarm(earthquake(peak=60), limit=250) == np.inf


def test_jma_intensity_is_the_published_one():
    (record,) = read(next(needs.shared("data/shaking/quakes/jp200010061330").iterdir()))
    assert (record.intensity().jma, record.intensity().jma_class) == (5.1, "5 upper")


@pytest.mark.parametrize("rate", [31.25, 200])
def test_the_gateway_s_meter_gives_the_host_s_intensities(rate):
    samples = earthquake(rate=rate)
    meter = IntensityMeter(rate, samples[: int(rate)].mean(axis=0).tolist())
    for block in np.array_split(samples, 40):
        meter.add(block.T.tolist())
    assert meter.intensity == record_of(samples, rate).intensity()


def test_intensities_of_a_sine_follow_their_formulas():
    samples, times = quiet(60, floor=0), np.arange(6000) / 100
    samples[:, 1] = 100 * np.sin(2 * np.pi * times) * np.clip(times / 20 - 0.1, 0, 1)
    found = record_of(samples).intensity()
    assert (found.pga_gal, found.pgv_cm_s) == pytest.approx((100, 100 / (2 * np.pi)), rel=0.02)
    assert found.jma == 4.9  # JMA's filter passes 1 Hz whole
    assert [Intensity.of(*peaks, 1).mmi for peaks in ((10, 99), (400, 40))] == [3.3, 8.0]


@pytest.mark.parametrize(
    ("header", "row", "gal", "unit"),
    [
        ("time_ms,x (g),y (g),z (g)", "{ms},{x},{y},{z}", 980.665, None),
        ("t;accZ;accX;accY", "{s:.2f};{z:.5f};{x:.5f};{y:.5f}", 100, None),
        ("time,UD,EW,NS", "2020-01-01T00:00:{s:06.3f}Z,{z},{x},{y}", 1, "gal"),
    ],
)
def test_tables_are_read_in_any_unit_and_with_any_times(header, row, gal, unit):
    samples = earthquake(rate=50, before=2, s_minus_p=1, after=1)
    numbered = enumerate(samples / gal)
    rows = [row.format(ms=20 * at, s=at / 50, z=z, x=x, y=y) for at, (z, x, y) in numbered]
    text = "\n".join([header, *rows])
    Path("a.csv").write_text(text.replace(".", ",") if ";" in header else text)
    (record,) = read("a.csv", unit)
    assert record.rate == 50
    assert record.samples == pytest.approx(samples, abs=1e-3)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("time,x,y,z\n0,1,2,3\n0.01,1,2,3", "give --unit"),
        ("time,x_gal,y_gal\n0,1,2\n0.01,1,2", "a column for each axis"),
        ("time,x_gal,y_gal,z_gal\n0,1,2,3\n1,1,2,3", "1 samples a second"),
        ("time,x_g,y_g,z_g\n0,1,2,981\n0.01,1,2,981", "check their unit"),
    ],
)
def test_a_table_that_is_no_accelerogram_is_refused_by_name(text, words):
    Path("a.csv").write_text(text)
    with pytest.raises(TocsinError, match=f"a.csv: .*{words}"):
        read("a.csv")


def test_miniseed_takes_its_unit_from_stationxml_and_passes_over_a_geophone():
    obspy = needs.module("obspy")
    from obspy.core.inventory import Channel, InstrumentSensitivity, Network, Response, Station

    samples, channels = earthquake(before=2, s_minus_p=1, after=1), []
    Path("event").mkdir()
    for code, axis in (("ENZ", 0), ("ENE", 1), ("ENN", 2), ("EHZ", 0)):
        header = {"network": "AM", "station": "R1", "channel": code, "sampling_rate": 100}
        counts = np.round(samples[:, axis] * 4000).astype(np.int32)
        obspy.Trace(counts, header).write(f"event/R1.{code}.mseed")
        response = Response(instrument_sensitivity=InstrumentSensitivity(4e5, 5, "M/S**2", "count"))
        channels.append(Channel(code, "", 0, 0, 0, 0, response=response))
    with pytest.raises(TocsinError, match="put its StationXML in the folder"):
        read(".")
    network = Network("AM", [Station("R1", 0, 0, 0, channels)])
    obspy.Inventory([network]).write("stations.xml", "STATIONXML")
    (record,) = read(".")
    assert record.name == "event/R1.ENE.mseed"
    assert record.samples == pytest.approx(samples, abs=1e-3)


def test_training_never_scores_an_earthquake_that_it_learned(monkeypatch):
    for event in range(4):
        for station, peak in enumerate((20, 250)):
            samples = earthquake(peak, 25, before=3, after=4, seed=2 * event + station)
            write_csv(Path(f"quakes/<b>{event}/{station}.csv"), samples, 25)
    write_csv(Path("noise/floor.csv"), quiet(10, 25), 25)
    taught = []

    def fit_and_note(examples, seed):
        taught.append({each.event for each in examples} - {None})
        return fit.fit(examples, seed)

    monkeypatch.setattr(fit, "_ROWS", 1500)
    monkeypatch.setattr(train, "fit", fit_and_note)
    score = train.train(Path("quakes"), Path("noise"), 80.0, Path("run")).nearest.model
    *folds, last = taught
    assert [sum(event not in fold for fold in folds) for event in last] == [1] * 4
    assert (score.strong, score.silent, score.weak, score.noise_alarms) == (4, 0, 4, 0)
    assert score.warned >= 3
    assert "&lt;b&gt;" in Path("run/report.html").read_text()
    assert json.loads(Path("run/run.json").read_text())["thresholds"]["limit"] == 80
    with pytest.raises(TocsinError, match="use `tocsin quake predict`"):
        runs.load(Path("run"))
    with pytest.raises(TocsinError, match="in a folder of its own"):
        train.train(Path("noise"), None, 80.0, Path("run"))
    with pytest.raises(TocsinError, match="use `tocsin quake starter`"):
        train.train(Path("quakes"), None, 25000.0, Path("run"))


def test_parquet_is_read_with_its_gaps_and_blanks():
    samples, kept = quiet(3), np.r_[0:30, 60:300]
    samples[100, 1] = np.nan
    times = pl.Series(kept * 10).cast(pl.Datetime("ms"))
    columns = dict(zip(("z_gal", "x_gal", "y_gal"), samples[kept].T, strict=True))
    pl.DataFrame({"time": times, **columns}).write_parquet("a[1].parquet")
    (record,) = read(".")
    assert (record.rate, len(record.samples), record.times[30]) == (100, 269, 0.6)


def test_a_limit_out_of_range_is_refused():
    refusal = commands.refusal(*commands.TOCSIN, "quake", "starter", "--limit", "0.5g", "-o", "run")
    assert "490.33 gal is outside 25 to 250 gal" in refusal
