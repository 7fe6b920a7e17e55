"""Formats grow without cutting off other versions of Tocsin."""

import json
from dataclasses import dataclass, field, replace

import pytest

from tocsin.deploy.signing import generate_key, load_signer
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.schema import decode, encode_sparse
from tocsin_edge.bundles import format as bundles
from tocsin_edge.bundles.manifest import Rollback
from tocsin_edge.core.portable.channels import Channel, ChannelKind
from tocsin_edge.fleet import heartbeat
from tocsin_edge.fleet.heartbeat import Details, Heartbeat, Raised
from tocsin_edge.fleet.topics import Cursor

ALARM = Raised("high", "rule", "warning", False, None)
BEAT = Heartbeat(1, 60.0, None, None, False, None, (ALARM,), {}, (), {}, {}, Cursor())


@dataclass(frozen=True)
class Stored:
    needed: int | None
    format: int = 1
    renamed: int = field(default=0, metadata={"key": "old_name"})
    channels: tuple[Channel, ...] = ()


@dataclass(frozen=True, kw_only=True)
class LaterRollback(Rollback):
    not_before: int = 0


def test_defaults_are_left_out_and_come_back():
    assert encode_sparse(Stored(None)) == {"needed": None, "format": 1}
    full = Stored(1, renamed=2, channels=(Channel("a", ChannelKind.LEVEL, 0.0),))
    written = encode_sparse(full)
    assert written["old_name"] == 2
    assert written["channels"] == [{"name": "a", "kind": "level", "hold": 0.0}]
    assert decode(Stored, written) == full


def test_only_what_may_be_newer_is_skipped():
    newer = {"needed": 1, "more": 2, "channels": [{"name": "a", "kind": "wave", "hold": 0}]}
    assert decode(Stored, newer, skip_unknown=True) == Stored(1)
    with pytest.raises(TocsinError, match="unknown key 'more'"):
        decode(Stored, newer)
    with pytest.raises(TocsinError, match="whole number"):
        decode(Stored, {"needed": 1, "old_name": "2"}, skip_unknown=True)


def test_a_bundle_names_what_it_needs_only_if_it_uses_it(tmp_path):
    signer = load_signer(generate_key(tmp_path / "key")[0])

    def opened(**fields):
        content = bundles.seal(LaterRollback(version=2, away_from=1, **fields), {}, signer)
        return bundles.verify(content, [signer.public_key]).manifest

    assert opened() == Rollback(version=2, away_from=1)
    with pytest.raises(TocsinError, match="newer Tocsin, one that knows not_before; upgrade"):
        opened(not_before=5)
    with pytest.raises(TocsinError, match="knows bundles of the kind 'quake'"):
        opened(kind="quake")


def test_a_heartbeat_from_a_later_gateway_is_read():
    payload, properties = heartbeat.pack(BEAT, 60)
    fields = json.loads(payload) | {"battery": 3, "channels": {"z": ["wave", "doubted"]}}
    fields["alarms"][0] |= {"since": 0}
    fields["latest"] |= {"waveforms": 7}
    properties.clear()
    properties.UserProperty = [("details", '{"values": {"z": 1}, "outlook": []}'), ("other", "x")]
    assert heartbeat.unpack(json.dumps(fields).encode(), properties) == replace(
        BEAT, channels={"z": ("wave", "doubted")}, details=Details({"z": 1.0})
    )


def test_the_payload_holds_nothing_that_the_first_release_refuses():
    values = {f"channel_{n}": 0.5 for n in range(9000)}
    beat = replace(BEAT, channels={"z": ("wave", "doubted")}, details=Details(values))
    payload, properties = heartbeat.pack(beat, 60)
    fields = json.loads(payload)
    assert " ".join(fields) == (
        "format every_s version engine on_trial shadow alarms channels ports_down outcomes "
        "refusals latest"
    )
    assert " ".join(fields["alarms"][0]) == "alarm source severity acknowledged reason"
    assert fields["channels"] == {"z": ["level", "held"]}
    assert len(properties.pack()) > 65535
    assert heartbeat.unpack(payload.encode(), properties).details.values == values
