"""Devices that answer questions: Modbus against pymodbus, and SDI-12."""

import asyncio
import os
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.commands import edge, eventually
from tests.support.devices import device
from tests.support.gateways import RULE, gateway, write_config
from tocsin_edge.config import load_config
from tocsin_edge.sensors.protocols.crc import crc_text

SENSOR = '[[sensor]]\nport = "port"\nbaud = 9600\ninterval = "100ms"\ntimeout = "300ms"\n'
# Name: its type, its order, its registers as they arrive, and its value.
REGISTERS = {
    "level_m": ("float32", "ABCD", [0x4046, 0x6666], 3.1),
    "words": ("float32", "CDAB", [0x6666, 0x4046], 3.1),
    "bytes": ("float32", "BADC", [0x4640, 0x6666], 3.1),
    "both": ("float32", "DCBA", [0x6666, 0x4640], 3.1),
    "minus": ("int16", "ABCD", [0xFF85], -123),
    "swapped": ("uint16", "BADC", [0x3412], 0x1234),
    "long": ("int32", "CDAB", [0xFFFE, 0xFFFF], -2),
    "count": ("uint32", "DCBA", [0x0403, 0x0201], 0x01020304),
    "double": ("float64", "CDAB", [0, 0, 0, 0x3FF8], 1.5),
    "huge": ("int64", "ABCD", [0, 1, 0, 0], 2**32),
    "broken": ("float32", "ABCD", [0x7FC0, 0], None),
}


def register(name, address, kind="uint16", more=""):
    return f'[[sensor.register]]\nname = "{name}"\naddress = {address}\ntype = "{kind}"\n{more}\n'


@contextmanager
def modbus_bus(echo):
    needs.module("pymodbus")
    from pymodbus.server import ModbusSerialServer
    from pymodbus.simulator import DataType, SimData, SimDevice

    def block(words):
        return [SimData(0, values=words, datatype=DataType.REGISTERS)]

    def bits():
        return [SimData(0, values=[False] * 16, datatype=DataType.BITS)]

    words = [word for _, _, some, _ in REGISTERS.values() for word in some]
    devices = [SimDevice(1, block(words)), SimDevice(2, (bits(), bits(), block([7]), block([8])))]
    loop, ends = asyncio.new_event_loop(), {}

    async def start():
        port = str(Path("server").absolute())
        server = ModbusSerialServer(devices, port=port, baudrate=9600, ignore_missing_devices=True)
        await server.serve_forever(background=True)
        return server

    def to(other, back):
        def respond(data, _):
            if data and not (back is not None and data[0] == 9):  # nothing has the address 9
                os.write(ends[other], data)
            return data * bool(back)

        return respond

    with (
        device("server", to("ours", None)) as ends["its"],
        device("port", to("its", echo)) as ends["ours"],
    ):
        server = loop.run_until_complete(start())
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        try:
            yield
        finally:
            asyncio.run_coroutine_threadsafe(server.shutdown(), loop).result(10)
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()


def values(running):
    return {name: c["value"] for name, c in running.status().get("channels", {}).items()}


@pytest.mark.parametrize("echo", [False, True])
def test_modbus_in_every_order_from_several_devices_despite_a_dead_one(echo):
    sensor, address = SENSOR + 'protocol = "modbus"\n', 0
    for name, (kind, order, words, _) in REGISTERS.items():
        sensor += register(name, address, kind, f'order = "{order}"')
        address += len(words)
    sensor += register("dead", 0, more="device = 9") + register("absent", 900, more="device = 2")
    sensor += register("held", 0, more="device = 2")
    sensor += register("input", 0, more='device = 2\ntable = "input"')
    write_config(RULE.replace("3.0", "3.1"), sensors=sensor)
    expected = {name: entry[3] for name, entry in REGISTERS.items() if entry[3]}
    with modbus_bus(echo), gateway() as running:
        eventually(lambda: values(running) == expected | {"held": 7, "input": 8})
        assert running.await_changes(1) == [("high", "raised")]
        eventually(lambda: running.status()["sensors"][0]["bad_lines"] >= 2)
        assert running.status()["sensors"][0]["bad_values"] >= 1


def probed(*options):
    write_config(sensors=edge("probe", "port", "--ask", *options) + "\n")
    return load_config(Path("gateway.toml")).sensor[0]


def test_probe_finds_modbus():
    with modbus_bus(echo=False):
        assert probed().register[0].device == 1


class Sdi12:
    def __init__(self, echo):
        self.echo, self.ready_at = echo, None
        self.answers = {
            "?!": "0",
            "0M!": "00053",
            "0D0!": "0+3.14-2.5",
            "0D1!": "0+7",
            "1MC!": "10001",
            "1D0!": "1+1807.82" + crc_text("1+1807.82"),
            "2R0!": "2+21.0+1",
            "3RC0!": "3+9.9" + crc_text("3+9.8"),
            "4M!": "40002",
            "4D0!": "4+1.0",
            "4D1!": "4",
            "5R0!": "6+1.0",
        }

    def __call__(self, data, _):
        command = data.decode()
        if command == "0M!":
            self.ready_at = time.monotonic() + 0.1
        elif self.ready_at and time.monotonic() > self.ready_at:
            self.ready_at = None
            return b"0\r\n"
        elif self.ready_at and command:
            return None  # asked too soon
        answer = f"{self.answers[command]}\r\n" if command in self.answers else ""
        return (command * self.echo + answer).encode()


@pytest.mark.parametrize("echo", [False, True])
def test_sdi12_with_waits_pages_crcs_and_faulty_devices(echo):
    sensor = SENSOR + 'protocol = "sdi12"\n'
    for address, command, columns in [
        ("7", "M", ["silent"]),
        ("3", "RC0", ["garbled"]),
        ("4", "M", ["short"]),
        ("5", "R0", ["another"]),
        ("0", "M", ["level_m", "", "third"]),
        ("1", "MC", ["pressure"]),
        ("2", "R0", ["temperature"]),
    ]:
        sensor += f'[[sensor.device]]\naddress = "{address}"\n'
        sensor += f'command = "{command}"\ncolumns = {columns}\n'
    write_config(RULE, sensors=sensor)
    expected = {"level_m": 3.14, "third": 7, "pressure": 1807.82, "temperature": 21}
    with device("port", Sdi12(echo)), gateway() as running:
        eventually(lambda: values(running) == expected)
        assert running.status()["sensors"][0]["bad_lines"] >= 4


def test_probe_finds_sdi12():
    with device("port", Sdi12(echo=True)):
        assert len(probed().device[0].columns) == 3


def test_a_polled_wxt_whose_rain_total_is_counted_not_summed():
    totals = iter([115.0, 115.0, 115.2, 49.0, 115.2, 115.4])

    def wxt(data, _):
        total = next(totals, None) if data == b"0R3\r\n" else None
        return total and data + f"0R3,Rc={total}M\r\n".encode()

    sensor = SENSOR.replace('timeout = "300ms"', 'protocol = "wxt"\npoll = "0R3\\r\\n"')
    write_config('[channel.rain_mm]\nsource = "Rc"\n', sensors=sensor)
    with device("port", wxt), gateway() as running:
        eventually(running.status)
        running.await_lines(6)
        assert running.status()["sensors"][0]["bad_lines"] == 0
        rows = [line.split(",") for line in edge("export").splitlines()[1:]]
    assert sum(float(row[1] or 0) for row in rows) == pytest.approx(0.4)
