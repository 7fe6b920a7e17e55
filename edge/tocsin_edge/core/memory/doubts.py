"""Which channels are in doubt, and what that means for the alarms that rest on them."""

from collections.abc import Iterable

from tocsin_edge.core.portable.alarms import Evidence
from tocsin_edge.core.portable.belief import with_channel
from tocsin_edge.core.portable.history import History
from tocsin_edge.core.screening.intake import Doubt


class Doubts:
    def __init__(self) -> None:
        self.by_channel: dict[str, Doubt] = {}  # only those in doubt, so it is mostly empty
        self.catching_up: set[str] = set()  # their windows lack readings that are on the way

    def note(self, doubt: Doubt) -> None:
        if doubt == Doubt(doubt.channel):
            self.by_channel.pop(doubt.channel, None)
        else:
            self.by_channel[doubt.channel] = doubt

    def end_step(self) -> None:
        """A reading is belied, or borne out, once."""
        for doubt in [each for each in self.by_channel.values() if each.belied or each.borne_out]:
            self.note(doubt._replace(belied=False, borne_out=False))

    def trouble(self, name: str) -> str | None:
        """Why a channel cannot be believed. No alarm that watches it clears meanwhile."""
        doubt = self.by_channel.get(name)
        return doubt.trouble if doubt else None

    def evidence(self, histories: Iterable[History], now: float) -> Evidence:
        found = Evidence.SOUND
        for history in histories:
            if doubt := self.by_channel.get(history.channel.name):
                in_doubt = doubt.unconfirmed and not history.is_missing(now)
                found = with_channel(found, doubt.belied, doubt.borne_out, in_doubt)
        return found
