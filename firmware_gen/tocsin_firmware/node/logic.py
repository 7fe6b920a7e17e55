"""A node's screens, features and alarms in C: the gateway's objects, with methods translated."""

from collections.abc import Iterator
from typing import Any

from tocsin_edge.core.portable import node_steps
from tocsin_edge.core.portable.alarms import Alarm, Change, Demand, Evidence, State
from tocsin_edge.core.portable.belief import Belief
from tocsin_edge.core.portable.counters import AmountScreen, Counter
from tocsin_edge.core.portable.liveness import Liveness
from tocsin_edge.core.portable.screen import Screen
from tocsin_edge.core.portable.verdicts import Verdict
from tocsin_firmware.node.plan import Plan
from tocsin_firmware.node.py2c.operations import joined
from tocsin_firmware.node.py2c.program import program_of
from tocsin_firmware.node.py2c.translate import Translator
from tocsin_firmware.node.py2c.values import (
    BOOL,
    ENUM,
    REAL,
    ROW,
    Code,
    enum_name,
    variable,
)

_SCREENS = {"screens": Screen, "amount_screens": AmountScreen, "counters": Counter}
# The variables of `tocsin_node.c` that translated code is given.
_NOW, _DUE, _PUSHED = (variable(name, REAL) for name in ("now", "due", "pushed[channel]"))
_ROW, _OUTPUT, _PROBABILITIES = (Code(name, ROW) for name in ("row", "output", "probabilities"))


class _Node:
    """A node's objects. Each method gives C that uses them."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self.translator = plan, Translator()
        self._method, self._call = self.translator.method, self.translator.call
        self._histories, self._screens = plan.histories(), plan.screens()
        self._beliefs = {name: Belief() for name in self._histories}
        self._watches = {name: Liveness(history) for name, history in self._histories.items()}
        self._machines = [Alarm(alarm.on_delay, alarm.off_delay) for alarm in plan.alarms]
        keep = self.translator.keep
        keep("histories", list(self._histories.values()))
        keep("beliefs", list(self._beliefs.values()))
        for name, kind in _SCREENS.items():
            keep(name, [each for each in self._screens.values() if isinstance(each, kind)])
        # These hold settings that are not numbers, so only those with the same ones share code.
        for at, watch in enumerate(self._watches.values()):
            keep(f"watch{at}", [watch])
        for at, delays in enumerate(dict.fromkeys(str(each._delays) for each in self._machines)):
            keep(f"alarms{at}", [m for m in self._machines if str(m._delays) == delays])

    def _text(self, owner: Any, name: str) -> str:
        return str(self.translator.attribute(owner, name).text)

    def takes(self) -> Iterator[str]:
        for name, history in self._histories.items():
            if screen := self._screens.get(name):
                belief = self._beliefs[name]
                yield self._call(node_steps.take, _NOW, _PUSHED, screen, belief, history).text
            else:
                yield self._method(history, "add", _NOW, _PUSHED).text

    def releases(self) -> Iterator[str]:
        for name, screen in self._screens.items():
            if not isinstance(screen, AmountScreen):
                yield self._call(node_steps.release, _NOW, screen, self._histories[name]).text

    def feature(self, at: int) -> str:
        inputs = self._plan.spec.inputs
        wanted = inputs.features[at]
        if not wanted.sources:
            history = self._histories[wanted.channel]
            return str(self._method(history, wanted.op.value, _NOW, wanted.window).text)
        formula, places = inputs._derivations[at - len(inputs.measured)]
        return str(self._call(formula, *(variable(f"row[{each}]", REAL) for each in places)).text)

    def coming(self) -> Iterator[str]:
        forecast = self._plan.spec.forecast
        for limit in forecast.limits if forecast else ():
            yield self._method(forecast, "probability", _ROW, _OUTPUT, limit).text

    def alarm_steps(self) -> Iterator[tuple[str, str]]:
        plan = self._plan
        for alarm, machine, names in zip(plan.alarms, self._machines, plan.rests_on, strict=True):
            blind = joined("||", [self._ask(name, "is_blind") for name in alarm.watches])
            demand = self._method(plan.spec, "demand", alarm, _ROW, _PROBABILITIES, blind)
            evidence = Code(enum_name(Evidence.SOUND), ENUM)
            for name in names:
                evidence = self._ask(name, "evidence", evidence)
            step = self._method(machine, "step", _NOW, demand, evidence)
            yield step.text, self._text(machine, "sounding")

    def _ask(self, name: str, question: str, *more: Any) -> Any:
        return self._method(self._beliefs[name], question, _NOW, self._histories[name], *more)

    def faults(self) -> Iterator[str]:
        for at, (name, watch) in enumerate(self._watches.items()):
            before = Code(f"(was_faulty >> {at} & 1)", BOOL)
            silence = self._method(watch, "demand", _NOW)
            yield self._method(self._beliefs[name], "is_faulty", before, silence).text

    def step_ends(self) -> list[str]:
        return [self._method(belief, "end_step").text for belief in self._beliefs.values()]

    def due_times(self) -> Iterator[str]:
        """Each gives `due`, or a sooner time at which something runs out."""
        for name, history in self._histories.items():
            since = self.translator.attribute(self._watches[name], "since")
            yield self._call(node_steps.next_expiry, _NOW, _DUE, history, since).text
        for timer in (*self._screens.values(), *self._machines):
            if not isinstance(timer, AmountScreen):
                deadline = self.translator.attribute(timer, "deadline")
                yield self._call(node_steps.sooner, _NOW, _DUE, deadline).text

    def machines(self) -> list[tuple[str, str]]:
        return [(self._text(m, "state"), self._text(m, "deadline")) for m in self._machines]

    def fresh_starts(self) -> Iterator[tuple[str, list[str]]]:
        """For each watched channel, whether it is distrusted, and the calls that start it anew."""
        watched = {name for alarm in self._plan.alarms for name in alarm.watches}
        for name in sorted(watched & self._screens.keys()):
            parts = self._screens[name], self._beliefs[name], self._histories[name]
            places = map(self.translator.place_of, parts)
            calls = [f"begin_{place.record.name}({place.index})" for place in places]
            yield self._text(self._beliefs[name], "distrusted"), calls


def translated(plan: Plan) -> dict[str, Any]:
    """The pieces of `tocsin_node.c`."""
    node, features = _Node(plan), plan.spec.inputs.features
    pieces: dict[str, Any] = {
        "takes": [*node.takes()],
        "releases": [*node.releases()],
        "features": [(at, features[at].name, node.feature(at)) for at in plan.needed],
        "coming": [*node.coming()],
        "alarm_steps": [*node.alarm_steps()],
        "faults": [*node.faults()],
        "step_ends": node.step_ends(),
        "due_times": [*node.due_times()] if plan.simulated else [],
        "machines": node.machines(),
        "fresh_starts": [*node.fresh_starts()],
    }
    with_row = [expression for _, _, expression in pieces["features"]]
    with_row += [*pieces["coming"], *(step for step, _ in pieces["alarm_steps"])]
    calls = list(with_row)
    for name in ("takes", "releases", "faults", "step_ends", "due_times"):
        calls += pieces[name]
    # The row is not needed while readings are taken in, so it lies among those calls' floats.
    row_at = node.translator.frames.end_of(with_row)
    return pieces | {
        "enums": [[*map(enum_name, kind)] for kind in (State, Demand, Change, Evidence, Verdict)],
        "row_at": row_at,
        "program": program_of(node.translator, calls, least_locals=row_at + len(features)),
    }
