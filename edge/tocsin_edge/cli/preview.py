"""`tocsin-edge preview`: every message that a config can send, with made-up readings."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from time import time

from tocsin_edge.base.errors import TocsinError, suggest
from tocsin_edge.base.times import ClockTrust, Moment
from tocsin_edge.cli.sample_alarms import sample_faults, sample_hazards, sample_status
from tocsin_edge.config import Config
from tocsin_edge.core.alarms.messages import AlarmDetails, AlarmEvent, AlarmMessage
from tocsin_edge.core.portable.alarms import AlarmId, Change, Severity, Source
from tocsin_edge.core.portable.spec import ModelSpec
from tocsin_edge.outputs import review
from tocsin_edge.outputs.base import Output, Recipient
from tocsin_edge.outputs.delivery.people import end_is_news
from tocsin_edge.outputs.sms import pdu
from tocsin_edge.wording.composer import Composer
from tocsin_edge.wording.notice import RANK, Notice
from tocsin_edge.wording.states import news_in
from tocsin_edge.wording.status_summary import summary

Audience = list[tuple[Output, Recipient]]

_DRILL = AlarmEvent(AlarmId(Source.DRILL, "drill"), Change.RAISED, Severity.WARNING)


@dataclass(frozen=True)
class SampleText:
    alarm: str
    state: str
    language: str
    to: tuple[str, ...]  # each output that would send it, with how many people if it has a list
    text: str
    sms_parts: int


@dataclass(frozen=True)
class Preview:
    messages: tuple[SampleText, ...]
    notes: tuple[str, ...]

    def __str__(self) -> str:
        lines = []
        for each in self.messages:
            parts = f"{each.sms_parts} SMS part{'' if each.sms_parts == 1 else 's'}"
            to = ", ".join(each.to) or "nobody yet"
            lines += [f"{each.alarm}, {each.state} ({each.language}; {parts}) to {to}"]
            lines += [f"    {each.text}", ""]
        return "\n".join([*lines, *(f"note: {note}" for note in self.notes)])


def preview(config: Config, spec: ModelSpec | None, language: str | None = None) -> Preview:
    languages = config.messages.languages
    if language is not None and language not in languages:
        raise TocsinError(
            f"{language!r} is not in messages.languages; {suggest(language, languages)}"
        )
    previewer = _Previewer(config, spec)
    found = [each for each in previewer.texts() if language in (None, each.language)]
    notes = ["the readings, forecasts and times here are made up"]
    notes += review.wording_notes(config.messages, of_english_too=True)
    notes += review.recipient_mistakes(config.output, config.messages)
    if any(each.sms_parts > pdu.MOST_PARTS for each in found):
        notes.append(f"an SMS is cut after {pdu.MOST_PARTS} parts; shorten those that have more")
    if spec is None:
        notes.append("no model is installed, so its alarms are not shown; see --bundle")
    return Preview(tuple(found), tuple(notes))


class _Previewer:
    def __init__(self, config: Config, spec: ModelSpec | None) -> None:
        self._config, self._spec = config, spec
        self._composer = Composer(config.messages, config, lambda: spec)
        self._now = Moment("", 0.0, time(), ClockTrust.TRUSTED)
        worded = [output for output in config.output if output.type != "gpio"]
        self._lists = [(output, output.recipients()[0]) for output in worded]

    def texts(self) -> Iterator[SampleText]:
        hazards = sample_hazards(self._config, self._spec)
        for raised, cleared in hazards:
            others = [self._message(other) for other, _ in hazards if other.id != raised.id]
            lesser = [each for each in others if RANK[each.severity] < RANK[raised.severity]]
            still = max(lesser or others, key=lambda each: RANK[each.severity], default=None)
            for state, notice in self._life_of(raised, cleared, still):
                yield from self._worded(notice, state)
        for event in (*sample_faults(self._config, self._spec), _DRILL):
            for change in (Change.RAISED, Change.CLEARED):
                yield from self._worded(self._notice(event._replace(change=change)))
        yield from self._status()

    def _life_of(
        self, raised: AlarmEvent, cleared: AlarmDetails, still: AlarmMessage | None
    ) -> Iterator[tuple[str, Notice]]:
        """Each notice of a hazard, and a name for it if its state alone does not say enough."""

        def changed(change: Change, details: AlarmDetails) -> Notice:
            notice = self._notice(raised._replace(change=change, details=details))
            return notice._replace(earlier=self._message(raised))

        yield "", self._notice(raised)
        doubted = replace(raised.details, unconfirmed=True)
        yield "raised, unconfirmed", self._notice(raised._replace(details=doubted))
        yield "raised, escalated", self._notice(raised)._replace(escalated=True)
        yield "", changed(Change.RAISED, replace(raised.details, reason="it has got worse"))
        yield "", changed(Change.CLEARED, cleared)
        if still:
            yield "", changed(Change.CLEARED, cleared)._replace(still=still)
        yield "", changed(Change.CLEARED, replace(cleared, reason="it was wrong", withdrawn=True))
        yield "", changed(Change.CLEARED, replace(cleared, reason="cleared by an operator"))
        yield "", changed(Change.ACKNOWLEDGED, replace(cleared, by="ana"))
        yield "", changed(Change.SHELVED, replace(cleared, by="ana", for_s=7200.0))

    def _message(self, event: AlarmEvent) -> AlarmMessage:
        return AlarmMessage(*event, self._config.gateway.name, self._now.wall, self._now.trust, "")

    def _notice(self, event: AlarmEvent) -> Notice:
        return Notice(self._message(event), self._now)

    def _worded(self, notice: Notice, state: str = "") -> Iterator[SampleText]:
        """Each different text that it becomes. A language that nobody has yet is shown too."""
        message, state = notice.message, state or news_in(notice)
        audiences: dict[tuple[str, str], Audience] = {}
        for output, to in self._recipients(notice):
            for language in self._languages(output, to):
                text = self._composer.text(notice, language, invite_reply=to.officer)
                audiences.setdefault((language, text), []).append((output, to))
        is_for_all = (
            message.alarm.source is not Source.FAULT and not notice.escalated and not notice.still
        )
        if is_for_all and message.change in (Change.RAISED, Change.CLEARED):
            heard = {language for language, _ in audiences}
            for language in self._config.messages.languages:
                if language not in heard:
                    audiences[language, self._composer.text(notice, language)] = []
        for (language, text), audience in sorted(audiences.items()):
            yield _sample(message.alarm.name, state, language, audience, text)

    def _recipients(self, notice: Notice) -> Iterator[tuple[Output, Recipient]]:
        message = notice.message
        alarm = message.alarm.name, message.alarm.source, message.severity
        for output, recipients in self._lists:
            if output.FOR_PEOPLE and notice.still and not end_is_news(message, notice.still):
                continue
            if message.change in output.CHANGES and (message.is_drill or output.follows(*alarm)):
                for to in recipients:
                    delay = to.delay_for(message)
                    is_first_news = message.change is Change.RAISED and not message.is_drill
                    is_held = bool(delay) and is_first_news and message.alarm.source != Source.FAULT
                    if delay is not None and notice.escalated == is_held:
                        yield output, to

    def _languages(self, output: Output, to: Recipient) -> Sequence[str]:
        every = self._config.messages.languages
        return every if output.type == "cap" else [to.language or every[0]]

    def _status(self) -> Iterator[SampleText]:
        status = sample_status(self._config, self._spec)
        audiences: dict[str, Audience] = {}
        for output, recipients in self._lists:
            for to in recipients:
                if to.officer or (output.alive and to.gets_faults):
                    audiences.setdefault(self._languages(output, to)[0], []).append((output, to))
        for language, audience in audiences.items():
            text = summary(status, self._now, self._composer, language)
            yield _sample("status", "alive, or asked for", language, audience, text)


def _sample(alarm: str, state: str, language: str, audience: Audience, text: str) -> SampleText:
    counts = Counter((output.label, bool(to.address), to.officer) for output, to in audience)
    to = tuple(
        f"{label} ({'officers' if officers else 'numbers'}: {count})" if has_list else label
        for (label, has_list, officers), count in counts.items()
    )
    return SampleText(alarm, str(state), language, to, text, len(pdu.split(text).pieces))
