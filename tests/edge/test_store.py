import csv
import io
import os
from pathlib import Path

import pytest

from tests.support.commands import EDGE, edge, json_lines, refusal, tocsin
from tests.support.gateways import HIGH, LOW, RULE, gateway, write_config
from tocsin_edge.base.times import Moment
from tocsin_edge.core.screening.intake import Taken
from tocsin_edge.store.database import Batch, Database, reading
from tocsin_edge.store.write_buffer import WriteBuffer

STORE = Path("store.sqlite")


def size():
    return sum(path.stat().st_size for path in Path().glob("store.sqlite*"))


def test_the_store_stays_under_its_cap_and_drops_old_readings_before_any_alarm():
    for cap in (3_000_000, 1_000_000):
        database = Database.for_writing(STORE, cap)
        for _ in range(300):
            database.write(["{}"], [Batch("", 0.0, "trusted", os.urandom(20_000))], {})
            assert size() <= cap
        database.close()
    with reading(STORE) as database:
        assert len(list(database.changes())) == 600
        numbers = [number for number, _ in database.batches()]
    assert numbers == list(range(numbers[0], 601))
    assert len(numbers) > 20


def test_a_storm_of_alarms_fills_neither_the_disk_nor_the_readings_place():
    database = Database.for_writing(STORE, 1_000_000)
    for _ in range(200):
        database.write([f'"{"x" * 400}"'] * 50, [Batch("", 0.0, "trusted", bytes(2000))], {})
    assert size() <= 1_000_000
    assert len(list(database.batches())) > 50
    assert list(database.changes())[-1][0] == 10_000


def test_memory_is_bounded_while_the_disk_is_away():
    moment = Moment("", 0.0, 0.0, "trusted")
    journal = WriteBuffer(moment)
    for _ in range(40):
        journal.add_rows(
            [Taken(0.0, [(os.urandom(600).hex(), 1.0)], [], []) for _ in range(250)],
            moment,
        )
        journal.put_back(*journal.take())
    assert journal.lost > 0
    assert sum(len(batch.rows) for batch in journal.take()[1]) <= 4 << 20


def test_readings_wait_for_their_batch_but_an_alarm_is_stored_at_once(port):
    write_config(RULE)
    with gateway() as running:
        running.await_ports()
        running.ask("flush")
        before = Path("state/store.sqlite-wal").read_bytes()
        port.send(LOW * 500)
        running.await_lines(500)
        assert Path("state/store.sqlite-wal").read_bytes() == before
        port.send(HIGH)
        running.await_stored(1)


def test_what_a_gateway_stored_trains_a_model_and_replays_to_the_same_alarms(river):
    write_config(RULE + "[channel.level_m]\nscale = 1.5\n", clock="readings")
    assert "nothing is stored" in refusal(*EDGE, "export")
    with gateway() as running:
        tocsin("station", river / "river.csv", "--link", "port", "--speed", "0")
        running.await_lines(4000)
        assert edge("export", "-o", "out.csv") == "Wrote out.csv: 4000 rows.\n"
    source, exported = (
        list(csv.DictReader(p.open())) for p in (river / "river.csv", Path("out.csv"))
    )
    for sent, got in zip(source, exported, strict=True):
        assert got["time"][:16] == sent["time"].replace(" ", "T")
        assert float(got["level_m"]) == pytest.approx(1.5 * float(sent["level_m"]))
        assert float(got["rain_mm"]) == float(sent["rain_mm"])
    live, replayed = running.changes(), json_lines(edge("replay", "out.csv"))
    assert (
        [(c["time"], c["state"]) for c in replayed] == [(c["time"], c["state"]) for c in live] != []
    )
    daily = list(csv.DictReader(io.StringIO(edge("export", "--step", "1d"))))
    assert float(daily[3]["rain_mm"]) == pytest.approx(
        sum(float(r["rain_mm"]) for r in source[49:73])
    )
    assert daily[3]["level_m"] == exported[72]["level_m"]
    warn = ("--warn", "level_m >= 4.5", "--within", "6h", "--model", "logistic")
    assert "Wrote run" in tocsin("train", "out.csv", *warn, "-o", "run")


def test_raw_values_are_kept_and_names_stay_text_in_a_spreadsheet(port):
    write_config(RULE.replace("high", "=1+1") + "[channel.level_m]\nrange = [0, 12]\n")
    with gateway() as running:
        running.await_ports()
        for count, line in enumerate([b'{"level_m": 65535, "@cmd": -1}\n', HIGH], 1):
            port.send(line)
            running.await_lines(count)
            running.ask("flush")
    rows = [row[1:-1] for row in csv.reader(io.StringIO(edge("export", "--raw")))]
    assert rows == [
        ["'@cmd", "'@cmd_raw", "'@cmd_flag", "level_m", "level_m_raw", "level_m_flag"],
        ["-1", "-1", "2", "", "65535.0", "4"],
        ["", "", "9", "3.5", "3.5", "1"],
    ]
    assert ",'=1+1,raised," in edge("export", "--alarms")
    assert "not a .csv file" in refusal(*EDGE, "export", "-o", "gateway.toml")
