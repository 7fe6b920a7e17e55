"""The table of protocols."""

from tocsin_edge.sensors.base import Sensor
from tocsin_edge.sensors.protocols.csv_lines import CsvSensor
from tocsin_edge.sensors.protocols.json_lines import JsonSensor
from tocsin_edge.sensors.protocols.key_values import KeyValueSensor
from tocsin_edge.sensors.protocols.modbus import ModbusSensor
from tocsin_edge.sensors.protocols.nmea import NmeaSensor
from tocsin_edge.sensors.protocols.patterns import RegexSensor
from tocsin_edge.sensors.protocols.sdi12 import Sdi12Sensor
from tocsin_edge.sensors.protocols.wxt import WxtSensor

# `probe` prefers the earlier of two that read a port equally well.
PROTOCOLS: dict[str, type[Sensor]] = {
    "json": JsonSensor,
    "nmea": NmeaSensor,
    "wxt": WxtSensor,
    "keyvalue": KeyValueSensor,
    "csv": CsvSensor,
    "regex": RegexSensor,
    "sdi12": Sdi12Sensor,
    "modbus": ModbusSensor,
}
