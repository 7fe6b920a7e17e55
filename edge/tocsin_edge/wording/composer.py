"""Writes the text of a message: what, where, how bad, when, and what to do."""

from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase

from tocsin_edge.base.units import split_unit
from tocsin_edge.core.messages import AlarmMessage, LastReading, Shaking
from tocsin_edge.core.policy import Policy
from tocsin_edge.core.portable.alarms import Change, Source
from tocsin_edge.core.portable.channels import Quality
from tocsin_edge.core.portable.spec import ModelSpec
from tocsin_edge.core.rules import Rule
from tocsin_edge.wording.hazards import hazard_kind, quantity
from tocsin_edge.wording.local_time import local_time, time_zone
from tocsin_edge.wording.notice import RANK, Notice
from tocsin_edge.wording.phrases import Phrases, fill, ready_phrases
from tocsin_edge.wording.settings import HazardKind, MessageSettings, Template
from tocsin_edge.wording.states import News, news_in

FIELDS = (
    *("what", "WHAT", "severity", "alarm", "place", "gateway", "where_when", "when", "time"),
    *("date", "detail", "channel", "value", "limit", "chance", "forecast", "advice", "still"),
    *("lead_time", "within", "peak", "peak_low", "peak_high", "reason", "by", "duration"),
)
_LATE_S = 3600.0
_JUST_NOW_S = 300.0
_LONGEST_REASON = 120
_WARNINGS = (News.RAISED, News.REPEATED)
_ENDINGS = (News.EASED, News.WITHDRAWN, News.ENDED)


class Composer:
    def __init__(
        self, settings: MessageSettings, policy: Policy, spec: Callable[[], ModelSpec | None]
    ) -> None:
        """`spec` gives the model that is in use."""
        self.settings, self._policy, self._spec = settings, policy, spec
        self.zone = time_zone(settings.time_zone)
        self._rules = {rule.name: rule for rule in policy.alarm}

    def phrases(self, language: str | None = None) -> Phrases:
        language = self._spoken(language)
        return Phrases(language, self.settings.phrases.get(language, {}))

    def text(self, notice: Notice, language: str | None = None, invite_reply: bool = False) -> str:
        """The marks of a drill, a late message and an unconfirmed reading go on any template."""
        message, news, phrases = notice.message, news_in(notice), self.phrases(language)
        fields = self.fields(notice, language)
        own = next((t.text for t in self._templates(message, news, language) if t.text), None)
        hazard = self.hazard(message)
        # The end of a rise, of rain or of shaking is not yet the end of the danger.
        kind = "rise" if hazard is HazardKind.FLOOD and message.details.rise is not None else hazard
        template = own or phrases.first(f"{news}_{kind}", news)
        if news in _ENDINGS and "{still}" not in template:
            template += " {still}"
        before, after = [], []
        if message.is_drill:
            before.append("mark_drill")
        if notice.escalated:
            before.append("mark_escalated")
        elif notice.age is None or notice.age > _LATE_S:
            before.append("mark_late")
        if news in _WARNINGS and message.details.unconfirmed:
            after.append("mark_unconfirmed")
        if invite_reply and news in _WARNINGS:
            after.append("reply_hazard")
        if invite_reply and news is News.FAULT:
            after.append("reply_fault")
        body = fill(template, fields)
        return " ".join([*map(phrases.say, before), body, *map(phrases.say, after)])

    def fields(self, notice: Notice, language: str | None = None) -> dict[str, str]:
        """Each of `FIELDS`. One that does not apply is empty."""
        message, details, phrases = notice.message, notice.message.details, self.phrases(language)
        what, place = self.title(message, language), self.settings.place or message.gateway
        if notice.still and self.title(notice.still, language) == what:
            what += f" ({message.alarm.name})"
        fields = dict.fromkeys(FIELDS, "") | self.when(notice.time, notice.age, phrases)
        fields |= {
            "what": what,
            "WHAT": what.upper(),
            "severity": phrases.say(message.severity),
            "alarm": message.alarm.name,
            "place": place,
            "gateway": message.gateway,
            "where_when": f"{place}, {fields['when']}",
            "reason": (details.reason or "")[:_LONGEST_REASON],
            "by": details.by or "",
            "duration": phrases.duration(details.for_s) if details.for_s else "",
        }
        if message.alarm.source is Source.FAULT:
            fields["detail"] = _fault(message, phrases, fields["reason"])
            return fields
        fields |= self._measurements(message, phrases)
        if details.shaking:
            fields["detail"] = _shaking(details.shaking, message.change, phrases)
        fields["advice"] = fill(self._advice(message, news_in(notice), language), fields)
        if still := notice.still:
            advice = fill(self._advice(still, News.RAISED, language), fields)
            fields["still"] = phrases.say("still", what=self.title(still, language), advice=advice)
            is_worse = RANK[still.severity] > RANK[message.severity]
            is_alike = self.hazard(still) is self.hazard(message)
            if is_worse and is_alike and news_in(notice) in _WARNINGS:
                fields["advice"] = fields["still"]  # it must not read as a step down
        return fields

    def title(self, message: AlarmMessage, language: str | None = None) -> str:
        """Such as "flood warning"."""
        phrases = self.phrases(language)
        if message.is_drill or message.alarm.source is Source.FAULT:
            return message.alarm.name
        severity = phrases.say(message.severity)
        return phrases.say(self.hazard(message), severity=severity, alarm=message.alarm.name)

    def hazard(self, message: AlarmMessage) -> HazardKind:
        name = message.alarm.name
        for template in self.settings.template:
            if template.hazard and _names(template, name):
                return template.hazard
        channel, last = _watched(message)
        if last is None and (rule := self._rule(message)):  # it follows another alarm
            name, channel = f"{name} {rule.alarm}", rule.alarm
        measured = quantity(channel, last.unit if last else None)
        return hazard_kind(name, measured, self._on_low_values(message))

    def when(self, seconds: float | None, age: float | None, phrases: Phrases) -> dict[str, str]:
        """A time that may be wrong is left out: the phone shows when the message came."""
        if seconds is not None:
            local = local_time(seconds, self.zone)
            month = phrases.say("months").split()[local.month - 1]
            date = phrases.say("date", day=str(local.day), month=month)
            time = f"{local:%H:%M}"
            if self.zone is None and not local.utcoffset():  # it may never have been set
                time += " UTC"
            return {"when": phrases.say("when", date=date, time=time), "date": date, "time": time}
        if age is None:
            when = phrases.say("time_unknown")
        elif age > _JUST_NOW_S:
            when = phrases.say("ago", duration=phrases.duration(age))
        else:
            when = phrases.say("now")
        return {"when": when, "time": when}

    def _spoken(self, language: str | None) -> str:
        """A slip in a list of recipients must not leave someone with a foreign text."""
        if language and (language in self.settings.languages or ready_phrases(language)):
            return language
        return self.settings.languages[0]

    def _templates(
        self, message: AlarmMessage, news: News, language: str | None
    ) -> Iterator[Template]:
        first = self.settings.languages[0]
        states = (news, News.RAISED) if news is News.REPEATED else (news,)
        for state in states:
            for template in self.settings.template:
                if (
                    template.state == state
                    and (template.language or first) == self._spoken(language)
                    and template.severity in (None, message.severity)
                    and _names(template, message.alarm.name)
                ):
                    yield template

    def _advice(self, message: AlarmMessage, news: News, language: str | None) -> str:
        for template in self._templates(message, news, language):
            if template.advice is not None:
                return template.advice
        phrases, hazard = self.phrases(language), self.hazard(message)
        if news in _WARNINGS:
            return phrases.first(f"advice_{hazard}_{message.severity}", f"advice_{hazard}")
        return phrases.first(f"after_{hazard}") if news is News.CLEARED else ""

    def _rule(self, message: AlarmMessage) -> Rule | None:
        """The rule, or the part of it, that the message's figures are about."""
        details, (channel, _) = message.details, _watched(message)
        rule = self._rules.get(message.alarm.name) if message.alarm.source is Source.RULE else None
        leaves = list(rule.leaves()) if rule else []
        leaves = [leaf for leaf in leaves if leaf.channel == channel] or leaves
        shown = (leaf for leaf in leaves if details.limit in leaf.limits())
        return next(shown, leaves[0] if leaves else None)

    def _on_low_values(self, message: AlarmMessage) -> bool:
        if rule := self._rule(message):
            return rule.below is not None and (
                rule.above is None or message.details.limit == rule.below
            )
        spec = self._spec()
        return bool(spec and spec.forecast and spec.forecast.condition.sign < 0)

    def _measurements(self, message: AlarmMessage, phrases: Phrases) -> dict[str, str]:
        details, rule, (channel, last) = message.details, self._rule(message), _watched(message)
        if last is None:
            return {}
        unit = last.unit or self._policy.resolve(channel, self._spec()).unit
        raised, is_stale = message.change is Change.RAISED, last.quality is Quality.MISSING
        key, shown, within = "detail", last.value, rule.within if rule else None
        if within and details.total is not None:
            key, shown = "detail_total", details.total
        elif within and details.rise is not None and raised:
            key, shown = "detail_rise", details.rise
        elif raised and details.total is details.rise is None and details.probability in (None, 1):
            key = "detail" if details.limit is None else "detail_limit"
        label, station = _label(channel, unit, phrases), self._policy.station_of(channel)
        fields = {
            "channel": f"{label} ({station})" if station else label,
            "value": phrases.amount(shown, unit),
            "limit": phrases.amount(details.limit, unit),
        }
        if raised and (details.forecast or not is_stale):
            fields |= self._forecast(message, fields, unit, phrases)
        if is_stale:
            return fields | {"value": ""}
        duration = phrases.duration(within) if within else ""
        return fields | {"detail": phrases.say(key, duration=duration, **fields)}

    def _forecast(
        self, message: AlarmMessage, known: dict[str, str], unit: str | None, phrases: Phrases
    ) -> dict[str, str]:
        outlook, chance, spec = message.details.forecast, message.details.probability, self._spec()
        fields = {"chance": "" if chance is None else f"{chance:.0%}"}
        within = spec.forecast.within if spec and spec.forecast else None
        if outlook:
            peak, within = outlook.peak, outlook.within_s
            for name, value in (
                ("peak", peak.p50),
                ("peak_low", peak.p10),
                ("peak_high", peak.p90),
            ):
                fields[name] = phrases.amount(value, unit)
            for each in outlook.limits:
                if each.alarm == message.alarm.name:
                    fields["limit"] = phrases.amount(each.limit, unit)
                    if each.likely_in_s:
                        fields["lead_time"] = phrases.duration(_rounded_down(each.likely_in_s))
        fields["within"] = phrases.duration(within) if within else ""
        if chance is None or chance == 1:
            key = "forecast_peak" if outlook else None
        elif "lead_time" in fields:
            key = "forecast_likely"
        else:
            key = "forecast" if within and (known | fields)["limit"] else "forecast_chance"
        return fields | {"forecast": phrases.say(key, **known | fields) if key else ""}


def _rounded_down(seconds: float) -> float:
    """A time to get away in is never made to sound longer than it is."""
    step = 3600 if seconds >= 7200 else 600 if seconds >= 1200 else 60
    return seconds // step * step or seconds


def _names(template: Template, alarm: str) -> bool:
    return template.alarm == alarm or fnmatchcase(alarm, template.alarm)


def _watched(message: AlarmMessage) -> tuple[str, LastReading | None]:
    return next(iter((message.details.readings or {}).items()), ("", None))


def _label(channel: str, unit: str | None, phrases: Phrases) -> str:
    measured = quantity(channel, unit)
    return phrases.say(f"label_{measured}") if measured else split_unit(channel)[0]


def _shaking(felt: Shaking, change: Change, phrases: Phrases) -> str:
    """A warning is kept short, and the figures come afterwards."""
    if change is Change.RAISED or felt.pga_gal is None:
        return phrases.say("shaking_expected" if felt.expected_gal else "shaking_strong")
    return phrases.say(
        "shaking_felt",
        pga=phrases.amount(round(felt.pga_gal), "gal"),
        pgv=phrases.amount(round(felt.pgv_cm_s or 0.0, 1), "cm/s"),
        mmi=phrases.amount(felt.mmi, None),
        jma=phrases.amount(felt.jma, None),
    )


def _fault(message: AlarmMessage, phrases: Phrases, reason: str) -> str:
    kind, _, name = message.alarm.name.partition("-fault")
    sentence = fill(phrases.first(f"fault_{kind}", "fault_unknown"), {"name": name[1:] or kind})
    return f"{sentence} ({reason})" if reason else sentence
