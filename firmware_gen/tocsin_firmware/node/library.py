"""The portable C library: `tocsin_node.h` and `tocsin_node.c`."""

import json
import re
from collections.abc import Iterable
from functools import cached_property
from math import factorial, inf, log, nan
from typing import Any

import jinja2

from tocsin_edge.base.readings import LARGEST, MISSING_NUMBERS, TIME_FIELD
from tocsin_edge.core.portable.channels import Channel, ChannelKind
from tocsin_firmware.backends.c import text
from tocsin_firmware.errors import CompileError
from tocsin_firmware.node.inference import Inference, reals
from tocsin_firmware.node.logic import translated
from tocsin_firmware.node.plan import QUIET_S, TICK_BITS, Plan
from tocsin_firmware.node.py2c.operands import OWN_TEMPORARIES, with_constants
from tocsin_firmware.node.py2c.program import Translation
from tocsin_firmware.node.py2c.values import constant, real

HEADER, SOURCE = "tocsin_node.h", "tocsin_node.c"
_MIN_TOKEN, _MAX_TOKEN = 35, 250  # the first holds a time with microseconds and an offset
_LOADERS = [jinja2.PackageLoader(str(__package__), folder) for folder in ("templates", "boards")]


def render(template: str, *more: jinja2.BaseLoader, **values: Any) -> bytes:
    maths = {
        "log_2": log(2),
        "log_terms": [2 / (2 * k + 1) for k in range(10)],
        "exp_terms": [1 / factorial(k) for k in range(13)],
    }
    defaults = {"program": None, "own_temporaries": OWN_TEMPORARIES, "inf": inf, "nan": nan}
    found = text.environment(*more, *_LOADERS).get_template(template)
    source = found.render(defaults | maths | values, real=real, reals=reals, constant=constant)
    return with_constants(source).encode()


class Library:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.logic = plan, translated(plan)
        self.program: Translation = self.logic["program"]
        self.inference = Inference(plan.model, plan.stages)
        self.channels = plan.spec.inputs.channels
        self.token_bytes = max(_MIN_TOKEN, *(len(c.name.encode()) for c in self.channels))
        if self.token_bytes > _MAX_TOKEN:
            raise CompileError(f"a channel's name is over {_MAX_TOKEN} bytes; shorten it")

    @cached_property
    def files(self) -> dict[str, bytes]:
        return {name: self.render(name) for name in (HEADER, SOURCE)}

    def render(self, template: str, **more: Any) -> bytes:
        plan, channels = self.plan, self.channels
        increments = [channel.kind is ChannelKind.INCREMENT for channel in channels]
        first, *fields = (json.dumps(name) for name in status_fields(plan))
        return render(
            template,
            plan=plan,
            spec=plan.spec,
            inference=self.inference,
            channels=channels,
            channel_names=identifiers((c.name for c in channels), "CHANNEL_"),
            alarm_names=identifiers(alarm.name for alarm in plan.alarms),
            status_names=[f"{{{first}:", *(f",{name}:" for name in fields)],
            flag_bits=8 if max(len(channels), len(plan.alarms)) <= 8 else 32,
            increment_flags=_flags(increments),
            summed=_flags(map(adds_up, channels)),
            token_bytes=self.token_bytes,
            tick_bits=TICK_BITS,
            quiet_s=QUIET_S,
            largest=LARGEST,
            missing_numbers=sorted(MISSING_NUMBERS),
            time_field=TIME_FIELD,
            **self.logic,
            **more,
        )


def adds_up(channel: Channel) -> bool:
    return channel.kind is ChannelKind.INCREMENT and not channel.counter


def status_fields(plan: Plan) -> list[str]:
    own = ["alarm", "faults", *(key for keys in plan.status_keys for key in keys)]
    names = [channel.name for channel in plan.spec.inputs.channels]
    for name in set(own) & set(names):
        raise CompileError(f"the status line has its own field {name!r}; rename that column")
    return [*own, *names, *([TIME_FIELD] if plan.simulated else [])]


def _flags(each: Iterable[bool]) -> int:
    return sum(is_set << at for at, is_set in enumerate(each))


def identifiers(names: Iterable[str], prefix: str = "") -> list[str]:
    found: list[str] = []
    for name in names:
        identifier = prefix + re.sub(r"[^A-Z0-9]", "_", name.upper())
        while identifier in found:
            identifier += "_"
        found.append(identifier)
    return found
