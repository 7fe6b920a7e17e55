"""The table of protocols."""

from tocsin_edge.base.lazy import LazyTable
from tocsin_edge.sensors.base import Sensor

PROTOCOLS = LazyTable[type[Sensor]](
    "tocsin_edge.sensors.protocols",
    {
        "json": "json_lines:JsonSensor",
        "nmea": "nmea:NmeaSensor",
        "wxt": "wxt:WxtSensor",
        "keyvalue": "key_values:KeyValueSensor",
        "csv": "csv_lines:CsvSensor",
        "regex": "patterns:RegexSensor",
        "sdi12": "buses.sdi12:Sdi12Sensor",
        "modbus": "buses.modbus:ModbusSensor",
        "frames": "frames:FrameSensor",
        "a02yyuw": "ultrasonic:A02yyuwSensor",
        "jsn-sr04t": "ultrasonic:JsnSr04tSensor",
        "openeew": "accelerometers.openeew:OpenEewSensor",
        "raspberryshake": "accelerometers.raspberry_shake:ShakeSensor",
        "witmotion": "accelerometers.witmotion:WitMotionSensor",
        "accelerometer": "accelerometers.samples:SampleSensor",
        "ttn": "uplinks.things_stack:ThingsStackSensor",
        "chirpstack": "uplinks.chirpstack:ChirpStackSensor",
        "tocsin": "peers:PeerSensor",
        "meshtastic": "uplinks.meshtastic:MeshtasticSensor",
    },
)
