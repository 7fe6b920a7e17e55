from pathlib import Path

import pytest

from tests.support.gateways import write_config
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.cli.replay import replay
from tocsin_edge.config import load_config

CLEAN = (
    "time,level_m,note\n2024-01-01 00:00,1.5,a\n2024-01-01 01:00,3.1,b\n2024-01-01 02:00,2.8,c\n"
)


def changes(text, channel=""):
    write_config('[[alarm]]\nname = "high"\nchannel = "level_m"\nabove = 3.0\n' + channel)
    Path("record.csv").write_bytes(text.encode())
    found = replay(Path("record.csv"), load_config(Path("gateway.toml")))
    return [(change["time"][11:16], change["state"]) for change in found]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "Weir 1, upper; 2024\n\n" + CLEAN + "# moved\n" + CLEAN.splitlines()[0],
        CLEAN.replace("note\n", "note\n,m,\n") + "Total,7.5,\n",
        "sep=;\n" + CLEAN.replace(",", ";"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ", ").replace("level_m", "Level_M") + ",,\n\n",
    ],
)
def test_plain_csv_as_spreadsheets_save_it_and_no_state_is_left(text):
    assert changes(text) == [("01:00", "raised"), ("02:00", "cleared")]
    assert not Path("state").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("level_m", "stage"), "the header must name the column 'level_m'"),
        (CLEAN.replace("3.1", "3.1 m"), "line 3: level_m is '3.1 m'"),
        ("Weir 1\n" + CLEAN.replace("3.1", "x"), "line 4: level_m is 'x'"),
        (CLEAN.replace("3.1", "3,1"), "line 3: 4 values for 3 columns"),
        (CLEAN.replace("01 00:00", "02 00:00"), "its times go backward; .*oldest to newest"),
        (CLEAN.replace("2024-01-01 01", "1/1/2024 01"), "line 3: .* is not a time"),
        (CLEAN.replace("2024-01-01 00:00", "45292"), "line 2: '45292' is not a time"),
        ("time,level_m\n", "it has a header and no rows"),
        ("", "the header must name the column 'time'"),
    ],
)
def test_faults_are_named_with_their_line(text, message):
    with pytest.raises(TocsinError, match=f"record.csv: {message}"):
        changes(text)


@pytest.mark.parametrize(
    ("header", "settings", "raised"),
    [
        ("level_m,note", "offset = 2.0", "00:00"),
        ("level_m,clock", "offset = 2.0", "01:00"),  # as exported
        ("depth,note", 'offset = 2.0\nsource = "depth"', "00:00"),
        ("level_m,note", 'offset = 2.0\nsource = "depth"', "01:00"),
    ],
)
def test_values_are_converted_once(header, settings, raised):
    found = changes(CLEAN.replace("level_m,note", header), f"[channel.level_m]\n{settings}")
    assert found[0] == (raised, "raised")
