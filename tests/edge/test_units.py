import pytest

from tocsin_edge.base.units import canonical, same_unit, unit_from_name


@pytest.mark.parametrize(
    ("unit", "spellings"),
    [
        ("m", ["meters", " Metres ", "M"]),
        ("degC", ["°C", "Deg C", "\u2103", "\xbaC", "degrees Celsius"]),
        ("m3/s", ["m³/s", "m^3/s", "cumecs", "m3 s-1", "m³·s⁻¹"]),
        ("ft3/s", ["cfs", "cubic feet per second"]),
        ("hPa", ["mbar"]),
        ("W/m^2", ["W/m^2"]),
    ],
)
def test_spellings_of_one_unit(unit, spellings):
    assert {canonical(spelling) for spelling in spellings} == {unit}


def test_only_two_stated_units_can_differ():
    assert all(same_unit(*pair) for pair in [("m", None), (" ", "m"), ("W/m²", "W/m^2")])
    assert not any(same_unit(*pair) for pair in [("m", "cm"), ("mm", "mm/h"), ("°C", "°F")])


@pytest.mark.parametrize(
    ("unit", "names"),
    [
        ("m", ["level_m", "Level (metres)", "Level [m]", "LEVEL M", "Depth, meters"]),
        ("mm", ["rain_mm", "Rain_mm_Tot"]),
        ("mm/h", ["rain_mm_h", "rain_mm_per_hr", "Rain (mm/hr)"]),
        ("m3/s", ["flow_m3s", "flow_m3_s"]),
        ("m/s", ["wind_m_s"]),
        ("in", ["rain_in", "Level (in)"]),
        ("degC", ["temp_c", "air_deg_c"]),
        (None, ["m", "flow_in", "gauge_c", "Level (upper)", "et_mm_month", "wind at 10 m"]),
    ],
)
def test_units_in_names(unit, names):
    assert {name: unit_from_name(name) for name in names} == dict.fromkeys(names, unit)
