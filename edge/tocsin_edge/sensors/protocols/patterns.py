"""Any other line, by regular expressions whose named groups are the fields."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from tocsin_edge.base.readings import Fields
from tocsin_edge.sensors.lines import LineParser, LineSensor

_LONGEST_LINE = 512  # matching holds up every thread, and some patterns are slow on long lines


@dataclass(frozen=True, kw_only=True)
class RegexSensor(LineSensor):
    pattern: tuple[str, ...]

    def fields(self) -> Iterable[str] | None:
        with suppress(re.error):
            return {name for text in self.pattern for name in re.compile(text).groupindex}
        return None

    def parser(self) -> LineParser:
        return _Patterns(self.pattern)

    def mistakes(self) -> Iterator[str]:
        yield from super().mistakes()
        for text in self.pattern:
            try:
                re.compile(text)
            except re.error as error:
                yield f"the pattern {text!r} is not a regular expression: {error}"
        if self.fields() == set():
            yield r"no pattern names a field; write one like 'R(?P<distance_mm>\d{4})'"


class _Patterns(LineParser):
    trusts_line_start = True

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = [re.compile(text) for text in patterns]

    def parse(self, line: str) -> Fields | None:
        if len(line) > _LONGEST_LINE:
            raise ValueError(f"it is over {_LONGEST_LINE} characters")
        for pattern in self._patterns:
            # The whole line: a search would find "14" in a garbled "R14x8".
            if found := pattern.fullmatch(line.strip()):
                return dict(found.groupdict()) or None
        raise ValueError("no pattern matches the whole line")
