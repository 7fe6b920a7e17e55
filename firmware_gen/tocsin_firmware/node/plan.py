"""What a node must keep and compute for a run, in any language."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tocsin_edge.core.portable.counters import AmountScreen, Counter
from tocsin_edge.core.portable.features import FeatureSet
from tocsin_edge.core.portable.history import History
from tocsin_edge.core.portable.screen import Screen
from tocsin_edge.core.portable.spec import ModelAlarm, ModelSpec
from tocsin_edge.core.processor import Processor
from tocsin_edge.core.settings.policy import Policy
from tocsin_firmware import ir
from tocsin_firmware.errors import CompileError
from tocsin_firmware.options import Options

TICK_BITS = 4  # a node counts sixteenths of a second, which doubles hold exactly
MAX_FLAGS = 32  # channels, and alarms: each has one bit of a word
QUIET_S = 10  # the longest time between status lines


@dataclass(frozen=True, eq=False)
class Plan:
    spec: ModelSpec
    model: ir.Model
    simulated: bool = False  # time comes from each line, and the alarm pin is not driven

    def __post_init__(self) -> None:
        inputs = self.spec.inputs
        if max(len(inputs.channels), len(self.spec.alarms)) > MAX_FLAGS:
            raise CompileError(
                f"a node has at most {MAX_FLAGS} channels and alarms; train with --use on fewer"
            )
        if self.spec.forecast and self.spec.forecast.experience:
            raise CompileError(
                "a starter model learns its river on a gateway, which a node cannot do; install "
                "it on a gateway, or train with --board on a record that has a flood"
            )
        if not (inputs.step * 2**TICK_BITS).is_integer():
            raise CompileError(
                f"the record's step, {inputs.step:g} s, is not a whole number of a node's ticks of "
                f"1/{2**TICK_BITS} s; train on a record with a step such as 1 s"
            )

    @cached_property
    def stages(self) -> ir.Stages:
        return Options.of("model", "size").rewrite(self.model).stages

    @property
    def leaves(self) -> int:
        forests = (stage for stage in ir.every_stage(self.stages) if isinstance(stage, ir.Forest))
        return sum(int((f.feature[nodes] < 0).sum()) for f in forests for nodes, _ in f.levels())

    @cached_property
    def alarms(self) -> list[ModelAlarm]:
        return Policy().model_alarms(self.spec)

    @cached_property
    def needed(self) -> list[int]:
        """The features that can change an answer. Any other is left at zero."""
        features, forecast = self.spec.inputs.features, self.spec.forecast
        # Without a forecast, the gateway gives no answer when every feature is missing.
        if forecast is None or not self.model.domain.takes_nan.all():
            return list(range(len(features)))
        used = {0, *_read_by(self.stages, len(features))}
        if forecast.rise and forecast.rise.blend:
            used.add(forecast.rise.blend.feature)
        if forecast.bands:
            used.add(forecast.bands.rain_ahead)
        sources = {features.index(source) for at in used for source in features[at].sources}
        return sorted(used | sources)

    def histories(self) -> dict[str, History]:
        """The gateway's, except that a channel none of whose windows matter keeps no past."""
        inputs: FeatureSet = self.spec.inputs
        features = [inputs.features[at] for at in self.needed]
        windowed = {feature.channel for feature in features if feature.window}
        bare = replace(inputs, features=())
        return {
            c.name: (inputs if c.name in windowed else bare).new_history(c) for c in inputs.channels
        }

    def screens(self) -> dict[str, Screen | AmountScreen | Counter]:
        """Those that a gateway with no config would start with. An event has none."""
        inputs = self._gateway().intake.inputs
        return {c.name: s for c in self.spec.inputs.channels if (s := inputs[c.name].screen)}

    @cached_property
    def rests_on(self) -> list[list[str]]:
        """For each alarm, the channels whose doubts it shares."""
        model = self._gateway().pipeline.model
        assert model
        return [[*dict.fromkeys(h.channel.name for h in each.rests_on)] for each in model.monitors]

    def _gateway(self) -> Processor:
        processor = Processor(Policy())
        processor.set_model(self.spec)
        return processor

    @cached_property
    def status_keys(self) -> list[tuple[str, str]]:
        """For each alarm, the names of its state and of its probability in a status line."""
        return [(f"alarm_{alarm.name}", f"p_{alarm.name}") for alarm in self.alarms]


def _read_by(stages: ir.Stages, width: int) -> list[int]:
    match stages:
        case (ir.Forest() as forest, *_):
            features = np.concatenate([forest.feature[nodes] for nodes, _ in forest.levels()])
            return list(np.unique(features[features >= 0]).tolist())
        case (ir.Linear() as linear, *_):
            return list(np.flatnonzero(linear.weights.any(axis=1)).tolist())
        case (ir.Select() as select, *rest):
            return [select.picks[at].source for at in _read_by(tuple(rest), len(select.picks))]
    return list(range(width))
