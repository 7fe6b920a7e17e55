"""The strong-motion formats, on the real files that come with ObsPy."""

import gzip
from pathlib import Path

import numpy as np
import pytest

from tests.support import needs
from tests.support.shaking import GRAVITY, earthquake
from tocsin.quake.reading import read_accelerograms
from tocsin.records.options import DEFAULTS
from tocsin_edge.base.errors import TocsinError


@pytest.fixture
def obspy():
    return needs.module("obspy")


def example(obspy, kind, name):
    return Path(obspy.__file__).parent / "io" / kind / "tests/data" / name


def read(place=".", unit=None):
    return list(read_accelerograms(Path(place), unit, DEFAULTS))


def peaks(record):
    return np.abs(record.samples - record.samples.mean(axis=0)).max(axis=0)


def test_knet_gives_the_peak_that_its_header_states_and_a_record_for_each_earthquake(obspy):
    text = example(obspy, "nied", "test.knet").read_text()
    assert "Max. Acc. (gal)   4.383" in text
    for day in ("11", "12"):
        for direction in ("U-D", "E-W", "N-S"):
            changed = text.replace("E-W", direction).replace("08/11", f"08/{day}")
            Path(f"AKT{day}.{direction.replace('-', '')}").write_text(changed)
    first, second = read()
    assert (first.name, second.name, first.rate) == ("AKT11.EW", "AKT12.EW", 100)
    assert peaks(first) == pytest.approx([4.383] * 3, abs=1e-3)


def test_evt_gives_gal_and_a_record_for_each_sensor(obspy):
    packed = example(obspy, "kinemetrics", "STNA.20020722.044649.evt.gz").read_bytes()
    Path("a.evt").write_bytes(gzip.decompress(packed))
    x, y, z = (np.abs(t.data - t.data.mean()).max() for t in obspy.read("a.evt"))
    gal_a_count = GRAVITY / 2**23  # 2.5 V at full scale, and 2.5 V for 1 g
    assert peaks(*read()) == pytest.approx(np.array([z, x, y]) * gal_a_count, rel=2e-3)
    upper, lower = read(example(obspy, "kinemetrics", "BX456_MOLA-02351.evt"))
    assert (upper.peak, lower.peak) == pytest.approx((8.8, 0.3), abs=0.1)


def write_sac(obspy, samples, quantity):
    for channel, axis in zip(("HNZ", "HNE", "HNN"), samples.T, strict=True):
        header = {"channel": channel, "sampling_rate": 100, "sac": {"idep": quantity}}
        obspy.Trace(axis.astype(np.float32), header).write(f"{channel}.sac", "SAC")


def test_sac_is_in_nanometres_unless_that_is_absurd_and_never_a_velocity(obspy):
    samples = earthquake(before=1, s_minus_p=1, after=1) - [GRAVITY, 0, 0]
    write_sac(obspy, samples * 1e7, quantity=8)
    assert read()[0].samples == pytest.approx(samples, abs=1e-3)
    write_sac(obspy, samples, quantity=8)
    with pytest.raises(TocsinError, match="give the right one with --unit"):
        read()
    assert read(unit="gal")[0].samples == pytest.approx(samples, abs=1e-3)
    write_sac(obspy, samples, quantity=7)
    with pytest.raises(TocsinError, match="holds velocity"):
        read(unit="gal")


def test_a_format_that_obspy_lacks_is_refused_with_a_remedy(obspy):
    Path("a.AT2").write_text("PEER NGA RECORD\nNPTS= 3, DT= .0050 SEC\n .1E-02 .2E-02 .1E-02\n")
    with pytest.raises(TocsinError, match=r"a\.AT2: .* convert it to miniSEED or CSV"):
        read()
