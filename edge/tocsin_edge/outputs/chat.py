"""Texts to Telegram, Slack, Discord, Teams, ntfy and the other services that Apprise knows.

Apprise takes more memory than the whole gateway, so it is only ever imported in a child process
that ends with its message.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from typing import ClassVar

from tocsin_edge.base.clocks import Clock
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.processes import in_child
from tocsin_edge.base.schema import Duration, Secret
from tocsin_edge.core.portable.alarms import Change
from tocsin_edge.outputs import apprise_calls
from tocsin_edge.outputs.base import LazyComposer, Output, Recipient, Sender, TextSender

_MISSING = "apprise is not installed; provision the gateway again with this config"


@dataclass(frozen=True, kw_only=True)
class AppriseOutput(Output):
    CHANGES: ClassVar = {Change.RAISED, Change.CLEARED}
    FOR_PEOPLE: ClassVar = True
    REMEMBERS: ClassVar = True

    url: Secret = field(repr=False)
    language: str | None = None
    timeout: Duration = 120.0  # a small board is slow to load Apprise

    def recipients(self) -> tuple[list[Recipient], list[str]]:
        return [Recipient(language=self.language)], []

    def open(self, composer: LazyComposer, clock: Clock) -> Sender:
        return _Chat(self, composer)

    def mistakes(self) -> Iterator[str]:
        yield from super().mistakes()
        if not re.fullmatch(r"[a-z0-9]+://\S+", self.url):
            yield "url must be one of Apprise's, like tgram://BOT_TOKEN/CHAT_ID"

    def lacks(self) -> Iterator[str]:
        if not find_spec("apprise"):
            yield _MISSING
            return
        try:
            in_child(partial(apprise_calls.check, self.url), self.timeout)
        except TocsinError as error:
            yield str(error)


class _Chat(TextSender):
    def __init__(self, settings: AppriseOutput, composer: LazyComposer) -> None:
        super().__init__(composer())
        self._settings = settings

    def send_text(self, text: str, to: Recipient) -> None:
        in_child(partial(apprise_calls.notify, self._settings.url, text), self._settings.timeout)

    def probe(self) -> None:
        if not find_spec("apprise"):
            raise OSError(_MISSING)
