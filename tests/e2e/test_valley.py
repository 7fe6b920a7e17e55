"""A flood of the Lambro, through three gateways, to the phones of a village.

Caslino's gauge  -> a gateway -> a radio that loses and spoils frames ----> the village, Costa
Molteno's gauge  -> LoRaWAN uplinks -> a gateway -> the fleet's broker --->
"""

import json
import random
import time
from contextlib import ExitStack, chdir
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from tests.edge.sensors.test_mqtt import mosquitto, publish
from tests.support import needs
from tests.support.brokers import broker, free_port
from tests.support.commands import edge, eventually, tocsin
from tests.support.devices import Modem, device
from tests.support.gateways import JSON_SENSOR, gateway
from tests.support.links import Air
from tests.support.shared_clock import SharedClock
from tocsin.deploy.bundle import bundle
from tocsin.deploy.links import new_link
from tocsin.deploy.signing import generate_key
from tocsin.fleet.registry import Fleet
from tocsin.simulation.radio import radios
from tocsin.simulation.station import Station
from tocsin_edge.base.times import format_time, parse_recorded_time, parse_time
from tocsin_edge.sharing.frames import LinkCodec, Record, Update

LIMIT, BEGINS, ENDS = 1.5, "2018-10-29 02:00", "2018-10-30 18:00"
LEVELS = ["level_m", "up_caslino_level_m", "up_molteno_level_m"]
RAIN = "up_caslino_rain_mm"
ENGLISH, SPANISH = "+15550101", "+15550102"
HOUR = 3600

PEOPLE = f"""
[messages]
place = "Costa"
time_zone = "Europe/Rome"
languages = ["en", "es"]
[[output]]
type = "sms"
port = "modem"
[[output.group]]
name = "english"
to = ["{ENGLISH}"]
[[output.group]]
name = "spanish"
to = ["{SPANISH}"]
language = "es"
"""


@pytest.fixture
def flood():
    """Trains on half of a wet year, and returns the flood's rows."""
    record = pl.read_csv(needs.shared("data/rivers/lambro_costa_it.csv"), infer_schema_length=None)
    record = record.rename({"rain_mm": RAIN}).select("time", RAIN, *LEVELS)
    record.filter(pl.col("time").is_between(pl.lit("2014-06"), pl.lit("2015"))).write_csv(
        "before.csv"
    )
    warn = ("--warn", f"level_m >= {LIMIT}", "--within", "6h", "--model", "xgboost")
    tocsin("train", "before.csv", *warn, "-o", "run")
    generate_key(Path("operator"))
    bundle(Path("run"), Path("operator.key"), Path("costa.tocsin"))
    rows = record.filter(pl.col("time").is_between(pl.lit(BEGINS), pl.lit(ENDS)))
    return {parse_recorded_time(row["time"]): row for row in rows.to_dicts()}


def write_configs(network_port):
    fleet = Fleet.create(Path("fleet"), f"localhost:{free_port()}", ["molteno", "village"])
    radio = new_link("caslino", "village", ["level_m", "rain_mm"], [], over_fleet=False)
    wired = new_link("molteno", "village", ["level_m"], [], over_fleet=True)
    uplinks = f'[[sensor]]\nport = "mqtt://127.0.0.1:{network_port}/v3/+/devices/+/up"\n'
    uplinks += 'protocol = "ttn"\ndevices = { gauge = "gauge" }\n'
    uplinks += '[channel.level_m]\nsource = "gauge_level_m"\n'
    every = 'every = "30min"\n'
    parts = {
        "caslino": [JSON_SENSOR, radio.sender_toml, every],
        "molteno": [uplinks, wired.sender_toml, every],
        "village": [
            *(JSON_SENSOR, radio.receiver_toml, 'prefix = "up_caslino_"\n'),
            *(wired.receiver_toml, 'prefix = "up_molteno_"\n', PEOPLE),
        ],
    }
    for name, tables in parts.items():
        text = f'[gateway]\nname = "{name}"\nstate_dir = "state"\n'
        text += 'trusted_keys = ["../operator.pub"]\n[web]\nenabled = false\n' + "".join(tables)
        if name in fleet.gateways:
            text += f'[fleet]\nbroker = "{fleet.broker}"\n'
            text += f'credentials = "../fleet/gateways/{name}.pem"\n'
        text = text.replace('"/dev/serial0"', '"radio"\nairtime = "0.01s"')
        Path(name).mkdir()
        Path(name, "gateway.toml").write_text(text.replace('key = "', 'key = "../'))


def uplink(count, now, level, sender="gauge"):
    message = {"f_cnt": count, "received_at": format_time(now)}
    message["decoded_payload"] = {"level_m": level}
    return json.dumps({"end_device_ids": {"device_id": sender}, "uplink_message": message}).encode()


def forged(now):
    """A frame of a flood, as someone would make it who knows all but the key."""
    link = LinkCodec(bytes(32), "caslino", "village", ["level_m", "rain_mm"], [])
    return link.write(Update(1, 1, int(now), 0, (), 30, (Record(int(now), (9.0, None)),)))


def settle(gateways):
    """Wait until nothing more is arriving anywhere."""
    before = None
    while (counts := [each.status()["sensors"] for each in gateways]) != before:
        before = counts
        time.sleep(0.07)


def play(flood, stack):
    clock, modem, port = SharedClock("clock", min(flood) - 60), Modem(), free_port()
    radio_air, network_air, draw = Air(seed=1), Air(seed=2), random.Random(0)
    write_configs(port)
    edge("install", "../costa.tocsin", cwd="village")

    def carry(frame):
        return (forged(clock.now()) if draw.random() < 0.1 else b"") + radio_air.carry(frame)

    stack.enter_context(broker())
    with chdir("molteno"):
        stack.enter_context(mosquitto(port))
    stack.enter_context(
        radios(*(Path(n, "radio").absolute() for n in ("caslino", "village")), carry)
    )
    stack.enter_context(device(Path("village/modem").absolute(), modem))
    upper, own = (stack.enter_context(Station(Path(n, "port"))) for n in ("caslino", "village"))
    gateways = []
    for name in ("caslino", "molteno", "village"):
        with chdir(name):
            gateways.append(stack.enter_context(gateway(clock.command)))
    for each in gateways:
        each.await_ports()
    gateways[-1].await_model(1)
    for count, (now, row) in enumerate(flood.items(), 1):
        clock.set(now)
        upstream = {"level_m": row["up_caslino_level_m"], "rain_mm": row[RAIN]}
        upper.send(json.dumps(upstream).encode() + b"\n")
        own.send(json.dumps({"level_m": row["level_m"]}).encode() + b"\n")
        sent = network_air.carry_whole(uplink(count, now, row["up_molteno_level_m"]))
        for message in [*sent, *([uplink(count, now, 9.0, "stranger")] if count % 9 == 0 else [])]:
            publish(port, "v3/valley/devices/gauge/up", message)
        for each in (gateways[0], gateways[2]):
            each.await_lines(count)
        settle(gateways)
        clock.set(now + HOUR / 2)
        settle(gateways)
    radio_air.lost = 0  # so that the last hour's rain is not still on its way
    for _ in range(2):
        clock.set(clock.now() + HOUR / 2)
        settle(gateways)
    return gateways[-1], modem


def test_the_village_is_warned_when_predict_would_warn_and_in_its_own_languages(flood):
    with ExitStack() as stack:
        village, modem = play(flood, stack)
        eventually(lambda: len(modem.texts) >= 4)
        assert village.status()["sensors"][1]["bad_lines"] > 5
        edge("export", "-o", "../arrived.csv", cwd="village")

    arrived = pl.read_csv("arrived.csv", infer_schema_length=None)
    hours = [round(parse_time(time) / HOUR) * HOUR for time in arrived["time"]]
    arrived = arrived.with_columns(time=pl.Series(hours)).group_by("time", maintain_order=True)
    arrived = arrived.agg(pl.col(RAIN).sum(), pl.col(LEVELS).drop_nulls())
    for row in arrived.iter_rows(named=True):  # nothing forged, repeated or at another time
        assert all(row[name] in ([], [flood[row["time"]][name]]) for name in LEVELS), row
    assert 0.6 * len(flood) < arrived["up_molteno_level_m"].list.len().sum() < len(flood)
    assert arrived[RAIN].sum() == pytest.approx(sum(r[RAIN] for r in flood.values()), abs=0.01)

    arrived.with_columns(pl.col(LEVELS).list.first()).sort("time").write_csv("arrived.csv")
    tocsin("predict", "run", "arrived.csv", "-o", "predicted.csv")
    on = pl.read_csv("predicted.csv")["alarm"].arg_max()
    predicted = sorted(arrived["time"])[on]
    raised, cleared = village.changes("model")
    warned = parse_time(raised["time"])
    assert abs(warned - predicted) <= HOUR
    assert warned <= min(now for now, row in flood.items() if row["level_m"] >= LIMIT)

    def facts(change):
        local = datetime.fromtimestamp(parse_time(change["time"]), ZoneInfo("Europe/Rome"))
        level = f"{change['readings']['level_m']['value']:.2f}".rstrip("0")
        return f"{local.day} Oct {local:%H:%M}", level

    (began, rising), (ended, fallen) = facts(raised), facts(cleared)
    warning, all_clear = modem.texts_to(ENGLISH)
    assert warning.startswith(f"FLOOD WARNING: Costa, {began}. Water level {rising} m")
    assert "Move away from the river to high ground." in warning
    assert all_clear.startswith(f"ALL CLEAR: Costa, {ended}.")
    assert f"Water level {fallen} m" in all_clear
    warning, all_clear = modem.texts_to(SPANISH)
    assert warning.startswith(f"ALERTA POR INUNDACIÓN: Costa, {began.lower()}.")
    assert f"Nivel del agua {rising.replace('.', ',')} m" in warning
    assert "Aléjese del río" in warning
    assert all_clear.startswith(f"FIN DEL PELIGRO: Costa, {ended.lower()}.")
