"""The MicroPython module: the gateway's own classes, less what MicroPython cannot run."""

import ast
import copy
import inspect
from enum import Enum
from math import inf
from types import FunctionType, MethodType
from typing import Any

from tocsin_edge.base.readings import LARGEST, MISSING_NUMBERS, TIME_FIELD
from tocsin_edge.core.portable import alarms, bands, counters, features, history, node_steps, spec
from tocsin_edge.core.portable.belief import Belief
from tocsin_edge.core.portable.channels import Channel, ChannelKind
from tocsin_edge.core.portable.liveness import Liveness
from tocsin_edge.core.portable.screen import Screen
from tocsin_edge.core.portable.verdicts import Verdict
from tocsin_firmware.backends.python.source import python_files
from tocsin_firmware.node.library import adds_up, render, status_fields
from tocsin_firmware.node.plan import QUIET_S, TICK_BITS, Plan
from tocsin_firmware.node.py2c.translate import source_of
from tocsin_firmware.options import Options

MODEL = Options.of("tocsin_model", "size")
_CLASSES = (
    Channel,
    history.History,
    Screen,
    counters.AmountScreen,
    counters.Counter,
    Belief,
    features.Feature,
    features.Scale,
    features.FeatureSet,
    spec.Condition,
    spec.Projection,
    spec.Rise,
    bands.Bands,
    spec.Forecast,
    spec.ModelAlarm,
    spec.ModelSpec,
    alarms.Alarm,
    Liveness,
)
_OPTIONAL = (Screen, counters.AmountScreen, counters.Counter, bands.Bands)
_ENUMS = (
    ChannelKind,
    features.Op,
    spec.Operator,
    alarms.State,
    alarms.Demand,
    alarms.Change,
    alarms.Evidence,
    Verdict,
)
# What node.py calls. Whatever these call comes with them.
_CALLED = {"add", "bind", "probabilities", "probability", "demand", "step", "sounding", "ages_at"}
_CALLED |= {"take", "release", "withdraw", "note", "is_blind", "evidence", "is_faulty", "end_step"}
_CALLED |= {"output_width", "growth", "bend", *(op.value for op in features.Op)}
_GIVEN = {"math", "nan", "inf", "sqrt", "fsum", "bisect_right", "_OPERATORS"}  # by node.py


def micropython_files(plan: Plan) -> dict[str, bytes]:
    inputs, source = plan.spec.inputs, _Source()
    screens = plan.screens()
    channels = {
        c.name: source.literal((screens.get(c.name), Belief(), inputs.new_history(c)))
        for c in inputs.channels
    }
    for function in (node_steps.take, node_steps.release, node_steps.next_expiry):
        source.literal(function)
    node = render(
        "node.py.txt",
        spec=source.literal(plan.spec),
        channels={ascii(name): parts for name, parts in channels.items()},
        alarms=[
            source.literal((alarm, alarms.Alarm(alarm.on_delay, alarm.off_delay), names))
            for alarm, names in zip(plan.alarms, plan.rests_on, strict=True)
        ],
        summed=ascii([channel.name for channel in inputs.channels if adds_up(channel)]),
        fields=ascii(status_fields(plan)),
        definitions=source.definitions(),
        plan=plan,
        tick_bits=TICK_BITS,
        quiet_s=QUIET_S,
        largest=LARGEST,
        missing_numbers=sorted(MISSING_NUMBERS),
        time_field=TIME_FIELD,
    )
    return {"tocsin_node.py": node, **python_files(plan.model, MODEL)}


class _Source:
    def __init__(self) -> None:
        self._globals: dict[str, str] = {}
        self._made: set[type] = set()  # a node with no counter needs no room for that class

    def definitions(self) -> list[str]:
        classes = [owner for owner in _CLASSES if owner in self._made or owner not in _OPTIONAL]
        methods = [
            (owner, node)
            for owner in classes
            for node in source_of(owner).body
            if isinstance(node, ast.FunctionDef)
            and "cached_property" not in map(ast.unparse, node.decorator_list)
        ]
        wanted, size = set(_CALLED), 0
        while size < len(wanted):
            size = len(wanted)
            inside = (each for _, m in methods if m.name in wanted for each in ast.walk(m))
            wanted |= {node.attr for node in inside if isinstance(node, ast.Attribute)}
        found = [
            f"{kind.__name__} = _enum({ {m.name: m.value for m in kind}!r})" for kind in _ENUMS
        ]
        for owner in classes:
            own = [self._plain(m, owner) for of, m in methods if of is owner and m.name in wanted]
            body = "\n\n".join(own or ["pass"]).replace("\n", "\n    ")
            found.append(f"class {owner.__name__}:\n    {body}")
        return [*found, *self._globals.values()]

    def _plain(self, function: ast.FunctionDef, origin: Any) -> str:
        """Without annotations. The constants and functions that it names are noted."""
        function, module = copy.deepcopy(function), vars(inspect.getmodule(origin))
        function.returns = None
        for node in ast.walk(function):
            if isinstance(node, ast.arg):
                node.annotation = None
        for name in sorted({n.id for n in ast.walk(function) if isinstance(n, ast.Name)} - _GIVEN):
            if name in module and not isinstance(module[name], type):
                text = self.literal(module[name])
                self._globals.setdefault(name, f"{name} = {text}")
        return ast.unparse(function)

    def literal(self, value: Any) -> str:
        """An expression that makes the same value."""
        match value:
            case Enum():
                return f"{type(value).__name__}.{value.name}"
            case float() if value != value or abs(value) == inf:
                return repr(value)
            case None | bool() | int() | float() | str():
                return ascii(value)
            case dict():
                pairs = (f"{self.literal(k)}: {self.literal(v)}" for k, v in value.items())
                return f"{{{', '.join(pairs)}}}"
            case list():
                return f"[{', '.join(map(self.literal, value))}]"
            case tuple() | frozenset():
                items = sorted(value) if isinstance(value, frozenset) else value
                return f"({''.join(f'{self.literal(item)}, ' for item in items)})"
            case MethodType():
                return f"{self.literal(value.__self__)}.{value.__name__}"
            case FunctionType():
                self._globals[value.__name__] = self._plain(source_of(value), value)
                return value.__name__
            case features.FeatureSet():
                state = {"measured": value.measured, "_derivations": value._derivations}
                return f"_make(FeatureSet, {self.literal(state | {'channels': value.channels})})"
        self._made.add(type(value))
        return f"_make({type(value).__name__}, {self.literal(vars(value))})"
