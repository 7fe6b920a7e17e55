"""Survey forms, the first grades, and the files that grades are written to."""

import json
import math
import re
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.plain_csv import PlainCsv
from tocsin_edge.grading import forms
from tocsin_edge.grading.first_grades import KnownGrade, PlaceOffsets, with_first_grades
from tocsin_edge.grading.severity import colours, named_severities
from tocsin_edge.grading.survey import Building, GradedSurvey
from tocsin_edge.grading.writers import write_grades


@pytest.mark.parametrize(
    ("name", "header", "column"),
    [
        ("age", ["house/walls/age"], "house/walls/age"),
        ("house/age", ["Age"], "Age"),
        ("house/age", ["owner/age", "house-age"], "house-age"),
        ("age", ["house-age", "KEY", "SubmissionDate"], "house-age"),
        ("age", ["owner-age"], None),
        ("house/age", ["owner/age"], None),
    ],
)
def test_a_question_is_found_with_more_groups_or_fewer(name, header, column):
    assert forms.find_columns([name], header).get(name) == column


@pytest.mark.parametrize(
    ("names", "header"), [(["age"], ["house/age", "owner/age"]), (["a/age", "b/age"], ["age"])]
)
def test_a_question_in_two_groups_is_not_guessed(names, header):
    with pytest.raises(TocsinError, match="could be"):
        forms.find_columns(names, header)


def test_an_answer_that_is_a_questions_name_is_not_taken_for_the_header():
    Path("survey.csv").write_text("Ward 4\nhouse/roof ; house/timber\n;-\ntimber;1\n")
    with PlainCsv.open(Path("survey.csv"), ["roof", "timber"]) as table:
        assert table.header == ["house/roof", "house/timber"]
        assert list(table.rows(table.header)) == [["timber", "1"]]


def test_answers_are_matched_in_any_spelling_unless_two_categories_share_it():
    codes = forms.CategoryCodes(["mud_mortar", "no", "A", "a", "<5", "q"])
    typed = ["Mud Mortar", "FALSE", "0", "a", "A", ">5", "Q"]
    assert list(map(codes.find, typed)) == [0, 1, 1, 3, 2, None, 5]


@pytest.mark.parametrize(
    ("cells", "location"),
    [
        (["27.7 85.3 1310 4.8"], (27.7, 85.3)),
        (["-27.7, -70.3"], (-27.7, -70.3)),
        (["27,7", "85,3"], (27.7, 85.3)),
        (["0", "0"], None),
        (["3065000", "340000"], None),
        (["behind the school"], None),
    ],
)
def test_locations(cells, location):
    assert forms.read_location(cells) == location


def test_offsets_are_the_most_probable_ones():
    random, places = np.random.default_rng(0), [("d", "a"), ("d", "b")]
    chances, grades = random.dirichlet([3, 3, 3], 40), random.choice(3, 40, p=[0.1, 0.2, 0.7])
    ward = np.arange(40) % 2
    offsets = PlaceOffsets(list(map(KnownGrade, [places[w] for w in ward], chances, grades)))

    def loss(flat):
        steps = flat.reshape(3, 3)
        logs = log_softmax(np.log(chances) + steps[0] + steps[1 + ward], axis=1)
        return (flat**2).sum() - logs[np.arange(40), grades].sum()

    district, first, _ = minimize(loss, np.zeros(9)).x.reshape(3, 3)
    even = (1 / 3,) * 3
    assert offsets.corrected(places[0], even) == pytest.approx(softmax(district + first), abs=0.01)
    assert offsets.corrected(("d", "new"), even) == pytest.approx(softmax(district), abs=0.01)
    assert offsets.corrected(("other", "a"), even) == even


def test_a_graded_building_keeps_its_grade_but_another_with_its_number_does_not():
    graded, other = Building("1", (0.9, 0.1), ("d",)), Building("1", (0.8, 0.2), ("d",))
    same, corrected = with_first_grades([graded, other], [(graded, 1)])
    assert same.chances == (0, 1)
    assert 0.2 < corrected.chances[1] < 0.5


def test_colours_follow_severity_and_not_the_alphabet():
    classes = ["destroyed", "moderate", "no_damage", "slight"]
    found = colours(classes, named_severities(classes))
    assert list(found) == ["no_damage", "slight", "moderate", "destroyed"]
    greens = [int(colour[3:5], 16) for colour in found.values()]
    assert greens == sorted(greens, reverse=True)


def test_geojson_and_the_map_put_the_worst_first_and_keep_text_as_text():
    buildings = [
        Building("mild", (0.9, 0.1), (), (27.7, 85.3), ["<script>$x"]),
        Building("bad", (0.2, 0.8), (), (27.8, 85.4), ["屋根"]),
        Building("odd", (math.nan, math.nan), (), None, [""]),
    ]
    survey = GradedSurvey("s.csv", "id", ["slight", "heavy"], [0, 1], ["owner"], buildings)
    write_grades(Path("out.geojson"), survey)
    odd, bad, _ = json.loads(Path("out.geojson").read_text("utf-8"))["features"]
    assert (odd["geometry"], odd["properties"]["prediction"]) == (None, None)
    assert bad["geometry"] == {"type": "Point", "coordinates": [85.4, 27.8]}
    assert (bad["properties"]["prediction"], bad["properties"]["owner"]) == ("heavy", "屋根")

    write_grades(Path("out.html"), survey)
    page = Path("out.html").read_text("utf-8")
    assert re.findall('<tr data-marker="m.">\\s*<td>(\\w+)', page) == ["odd", "bad", "mild"]
    mild, bad = (list(map(float, each)) for each in re.findall(r'd="M(\S+) (\S+)h0"', page))
    assert (bad[0] - mild[0], mild[1] - bad[1]) == pytest.approx((9840, 11120), abs=10)
    assert (page.count("<script"), "http:" in page, "https:" in page) == (1, False, False)
    with pytest.raises(TocsinError, match="no building has a location"):
        write_grades(Path("out.html"), GradedSurvey("s", "id", "ab", [0, 1], [], buildings[2:]))
