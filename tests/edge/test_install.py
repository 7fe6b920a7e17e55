import json
import shutil
import struct
from pathlib import Path

import pytest

from tests.support.commands import EDGE, contents, edge, json_lines, refusal, tocsin
from tests.support.gateways import reseal, write_config
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.bundles import format as bundles
from tocsin_edge.bundles.keys import read_public_key
from tocsin_edge.bundles.manifest import PYTHON_PART, SELF_TEST_PART, native_part
from tocsin_edge.inference.engines import runnable_architectures
from tocsin_firmware.toolchain import shared_library


@pytest.fixture
def installed(river):
    write_config(keys=river)
    edge("install", reseal(river, "v5.tocsin", version=5))
    return contents("state")


def model():
    return json.loads(edge("status", "--json"))["model"]


def with_native(river, code):
    part = native_part(runnable_architectures()[0])
    return reseal(river, "v6.tocsin", {part: code}, version=6)


def test_a_bundle_holds_every_form_of_the_model(river):
    bundle = bundles.verify(
        (river / "v1.tocsin").read_bytes(), [read_public_key(river / "operator.pub")]
    )
    machines = {
        name: struct.unpack_from("<H", bundle.part(native_part(name)), 18)[0]
        for name in ("x86_64", "aarch64", "armv7", "armv6")
    }
    assert machines == {"x86_64": 62, "aarch64": 183, "armv7": 40, "armv6": 40}
    assert b"def predict(row)" in bundle.part(PYTHON_PART)


def test_no_byte_can_be_changed_added_or_cut(river):
    content, keys = (river / "v1.tocsin").read_bytes(), [read_public_key(river / "operator.pub")]
    signed_end = content.index(b"\n", 20)
    places = [*range(60), *range(signed_end - 300, signed_end + 2), *range(60, len(content), 997)]
    for at in places:
        changed = content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]
        for damaged in (changed, content[:at], content[:at] + b" " + content[at:], content + b"\n"):
            with pytest.raises(TocsinError):
                bundles.verify(damaged, keys)


def test_refused_bundles_say_why_and_harm_nothing(river, installed):
    good = Path(reseal(river, "v6.tocsin", version=6)).read_bytes()
    Path("altered.tocsin").write_bytes(good[:-9] + b"\0" * 9)
    Path("cut.tocsin").write_bytes(good[:-9])
    Path("future.tocsin").write_bytes(good.replace(b"bundle 1", b"bundle 2", 1))
    tocsin("keygen", "stranger")
    tocsin(
        "bundle", river / "run", "--key", "stranger.key", "--version", "9", "-o", "foreign.tocsin"
    )
    width = sum(bundles.take_apart(good)[0].shape)
    wrong = {SELF_TEST_PART: struct.pack("<f", 7.0) * width}
    for bundle, reason in [
        ("altered.tocsin", "was altered"),
        ("cut.tocsin", "cut short"),
        ("future.tocsin", "format 2"),
        ("foreign.tocsin", "not from a trusted key"),
        (river / "river.csv", "not a signed Tocsin bundle"),
        (river / "v1.tocsin", "not newer than the installed 5"),
        (reseal(river, "twin.tocsin", version=5, description="other"), "--version 6"),
        (reseal(river, "wrong.tocsin", wrong, version=6), "self-test row 1"),
        ("absent.tocsin", "No such file"),
    ]:
        error = refusal(*EDGE, "install", bundle)
        assert f"{bundle}: " in error
        assert reason in error
        assert contents("state") == installed
    assert (model()["version"], model()["engine"]) == (5, "native")


def test_a_model_that_crashes_is_refused(river, installed):
    crash = shared_library(
        b"void model_predict(void) { __builtin_trap(); }", runnable_architectures()[0]
    )
    assert "it crashed" in refusal(*EDGE, "install", with_native(river, crash))
    assert contents("state") == installed


def test_the_python_engine_stands_in_for_a_library_that_will_not_load(river, installed):
    assert "python engine" in edge("install", with_native(river, b"not a library"))
    assert (model()["version"], model()["engine"]) == (6, "python")
    assert "a fallback, because of model-" in edge("status")


def test_an_override_of_an_alarm_that_the_model_lacks_is_refused(river):
    write_config("[model_alarm.warnign]\nprobability = 0.2", keys=river)
    assert "did you mean 'warning'" in refusal(*EDGE, "install", river / "v1.tocsin")


def test_installing_the_same_bundle_again_changes_nothing(installed):
    assert "already installed" in edge("install", "v5.tocsin")
    assert contents("state") == installed


def test_a_damaged_copy_falls_back_to_the_one_before_and_can_be_repaired(river, installed):
    for version in (6, 7, 8):
        edge("install", reseal(river, "new.tocsin", version=version))
    assert len(list(Path("state/models").glob("*.tocsin"))) == 3
    next(Path("state/models").glob("8-*")).write_bytes(Path("new.tocsin").read_bytes()[:-1])
    status = json.loads(edge("status", "--json"))
    assert status["model"]["version"] == 7
    assert [alarm["alarm"] for alarm in status["alarms"]] == ["model-fault"]
    edge("install", "new.tocsin")
    assert model()["version"] == 8


def test_a_damaged_ledger_costs_no_model_and_lets_in_no_older_one(river, installed):
    Path("state/models/ledger.json").write_bytes(b"\0" * 99)
    assert model()["version"] == 5
    assert "ledger.json is damaged" in edge("status")
    assert "not newer" in refusal(*EDGE, "install", river / "v1.tocsin")
    edge("install", reseal(river, "v6.tocsin", version=6))
    assert "none raised" in edge("status")


def test_every_engine_gives_the_same_alarms(river):
    shutil.copy(river / "operator.key", ".")
    tocsin("bundle", river / "run", "--key", "operator.key", "--onnx", "-o", "onnx.tocsin")
    found = []
    for engine in ("native", "onnx", "python"):
        write_config(keys=river, sensors=f'engine = "{engine}"\n')
        edge("install", "onnx.tocsin")
        assert model()["engine"] == engine
        found.append(
            [(c["time"], c["state"]) for c in json_lines(edge("replay", river / "river.csv"))]
        )
    assert found[0] == found[1] == found[2] != []


def test_the_onnx_engine_falls_back_on_a_bundle_without_it(river):
    write_config(keys=river, sensors='engine = "onnx"\n')
    edge("install", river / "v1.tocsin")
    assert model()["engine"] == "native"
    assert "holds no model.onnx" in model()["fallback_reason"]
