from pathlib import Path

import numpy as np
import pytest

from tests.support import needs
from tests.support.records import facts, hourly, saved, timeline
from tocsin.records.options import ReadOptions
from tocsin.records.table import read_table
from tocsin.training.columns import choose_columns
from tocsin.training.request import Request
from tocsin_edge.base.errors import TocsinError

nan = np.nan


def test_downloads_that_overlap_give_one_record_however_each_is_saved():
    first = hourly(record=[1, 2, 3], level_m=[1.5, 2.5, 3.5])
    second = "Record;Date;Time;Level (m)\n1;13.03.2024;02:00;3,5\n2;13.03.2024;03:00;4,5\n"
    found = facts(saved(second, first))
    assert (found["rows"], list(found["columns"])) == (4, ["Record", "Level (m)"])
    levels = timeline(saved(second, first), ["level_m"]).channels["level_m"]
    assert levels.tolist() == [1.5, 2.5, 3.5, 4.5]


def test_downloads_that_disagree_are_an_error():
    revised = saved(hourly(x=[1, 2, 3, 4, 5]), hourly(x=[1, 2, 9, 4, 5, 6]))
    with pytest.raises(TocsinError, match=r"1.csv: line 4: x has a second.* 0.csv: line 4.*NAME="):
        facts(revised)


@pytest.mark.parametrize("header", ["time,level_cm\n", "time,level\n,cm\n"])
def test_a_unit_that_changes_between_downloads_is_an_error(header):
    first = hourly(level_m=[1, 2])
    later = hourly(2, level_m=[300, 400]).replace("time,level_m\n", header)
    with pytest.raises(TocsinError, match=r"is in 'cm', and in 0.csv it is in 'm'"):
        facts(saved(first, later))


def test_gauges_at_different_rates_keep_their_own_times_and_names():
    paths = saved(
        upper_2024=hourly(level_m=[1, 2, 3, 4, 5]),
        lower_2024=hourly(0, 2, level_m=[7, 8, 9]),
        rain=hourly(0.5, 4, rain_mm=[0, 2]),
    )
    found = timeline(paths, ["upper_level_m", "lower_level_m", "rain_mm"]).channels
    np.testing.assert_array_equal(found["upper_level_m"], [1, nan, 2, 3, 4, 5, nan])
    np.testing.assert_array_equal(found["lower_level_m"], [7, nan, nan, 8, nan, 9, nan])
    np.testing.assert_array_equal(found["rain_mm"], [nan, 0, nan, nan, nan, nan, 2])
    with pytest.raises(TocsinError, match="it could be any of upper_level_m, lower_level_m"):
        timeline(paths, ["level_m"])


def test_each_gauge_may_come_in_several_downloads():
    paths = saved(
        upper_2023=hourly(x=[1, 2, 3]),
        upper_2024=hourly(3, x=[4, 5, 6]),
        lower_2023=hourly(x=[7, 8, 9]),
        lower_2024=hourly(3, x=[6, 4, 2]),
    )
    paths = [paths[at] for at in (0, 3, 1, 2)]
    found = timeline(paths, ["upper_x", "lower_x"]).channels
    assert [v.tolist() for v in found.values()] == [[1, 2, 3, 4, 5, 6], [7, 8, 9, 6, 4, 2]]


def test_gauges_that_agree_are_still_found_by_the_names_that_a_model_knows():
    paths = saved(hill=hourly(rain_mm=[0, 0, 0]), vale=hourly(rain_mm=[0, 0, nan]))
    found = timeline(paths, ["hill_rain_mm", "vale_rain_mm"]).channels
    np.testing.assert_array_equal(list(found.values()), [[0, 0, 0], [0, 0, nan]])


def test_labels_may_come_in_files_of_their_own():
    found = facts(saved(hourly(x=[1, 2, 3]), hourly(label=["a", "b"]), hourly(2, label=["c"])))
    assert (found["rows"], found["columns"]["label"]["distinct"]) == (3, 3)


def test_a_station_column_or_the_user_tells_gauges_apart():
    paths = saved(a=hourly(site=["A", "A"], x=[1, 2]), b=hourly(5, site=["B", "B"], x=[3, 4]))
    assert {"a_x", "b_x"} <= set(facts(paths)["columns"])
    saved(hourly(value=[0, 2, 0]), hourly(value=[0, 2, 0]))
    named = facts([Path("rain=0.csv"), Path("level=1.csv")])["columns"]
    assert {n: c["kind"] for n, c in named.items()} == {
        "rain_value": "increment",
        "level_value": "level",
    }


def test_a_file_with_no_zone_is_not_lined_up_with_one_that_has():
    paths = saved("time,a\n2024-03-13 01:00+01:00,1\n", "time,b\n2024-03-13 01:00,2\n")
    with pytest.raises(TocsinError, match=r"1.csv: its times state no zone.* --timezone"):
        facts(paths)
    assert facts(paths, timezone="CET")["rows"] == 1


VALUES = "house_id,age,roof\n1,10,tin\n2,20,tile\n3,30,tin\n"


def test_values_and_labels_join_on_their_id():
    table = read_table(saved("House ID,grade\n3,c\n9,x\n1.0,a\n3,c\n", VALUES))
    table.require_whole_rows()
    assert table.numbers("age").tolist() == [10, 20, 30]
    assert table.labels("grade").tolist() == ["a", "", "c"]
    assert table.text("house_id").to_list() == ["1", "2", "3"]
    assert table.notes == [
        "0.csv: line 3: left out 1 row, the first here, whose house_id is not in 1.csv",
        "0.csv: lacks 1 row of 1.csv",
    ]


def test_an_id_of_any_name_joins_when_it_is_given():
    paths = saved(VALUES.replace("house_id", "plot"), "plot,grade\n2,b\n")
    with pytest.raises(TocsinError, match=r"lacks the column 'grade'.* --id"):
        facts(paths)
    assert read_table(paths, ReadOptions(id="plot")).labels("grade").tolist() == ["", "b", ""]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("1,a\n1,b\n", "1.csv: line 3: grade has a second, different value .* 1.csv: line 2"),
        ("1,a\n,b\n", "1.csv: line 3: house_id is blank"),
        ("7,a\n", "none of its house_id values is in 0.csv"),
    ],
)
def test_labels_that_do_not_fit_are_an_error(labels, message):
    with pytest.raises(TocsinError, match=message):
        facts(saved(VALUES, "house_id,grade\n" + labels))


def test_the_gorkha_survey():
    folder = needs.shared("data/gorkha")
    paths = [folder / "train_values.csv.xz", folder / "train_labels.csv.xz"]
    table = read_table(paths)
    assert (len(table), table.id_column, table.notes) == (260_601, "building_id", [])
    assert table.labels("damage_grade")[:2].tolist() == ["3", "2"]
    request = Request(paths, "damage_grade")
    inputs, left_out = choose_columns(table, request, ["building_id", "damage_grade"])
    assert len(inputs) == 27
    assert "has_superstructure_stone_flag" in inputs
    assert sorted(left_out.values()) == ["it holds text"] * 8 + ["it is an id"] * 3
