"""Finds the mistakes in `[messages]`, so that none waits for a flood to show."""

import re
from collections.abc import Collection, Iterator

from tocsin_edge.base.errors import TocsinError, suggest
from tocsin_edge.wording.composer import FIELDS
from tocsin_edge.wording.local_time import time_zone
from tocsin_edge.wording.phrases import FALLBACK, FIELD, ready_languages, ready_phrases
from tocsin_edge.wording.settings import MessageSettings, Template
from tocsin_edge.wording.states import News

_LONGEST_TEXT = 600


def settings_mistakes(settings: MessageSettings) -> Iterator[str]:
    try:
        time_zone(settings.time_zone)
    except TocsinError as error:
        yield str(error)
    if not settings.languages:
        yield 'languages must list at least one, such as ["en"]'
    worded = {*settings.phrases, *(template.language for template in settings.template)}
    for language in settings.languages:
        if not re.fullmatch(r"[a-z]{2,3}(-[A-Za-z0-9]{2,8})*", language):
            yield f'{language!r} is not a language\'s code; write it like "es" or "es-MX"'
        elif not ready_phrases(language) and language not in worded:
            ready = ", ".join(ready_languages())
            yield f"there is no wording in {language!r}; choose from {ready}, or add templates"
    for language in sorted(filter(None, worded - set(settings.languages))):
        yield f"there is wording in {language!r}, which is not in languages; add it there"
    for number, template in enumerate(settings.template, 1):
        yield from (f"template #{number}: {mistake}" for mistake in _template_mistakes(template))
    for language, phrases in settings.phrases.items():
        for key, text in phrases.items():
            yield from (f"phrases.{language}.{key}: {m}" for m in _phrase_mistakes(key, text))


def _template_mistakes(template: Template) -> Iterator[str]:
    states = [news.value for news in News]
    if template.state not in states:
        yield f"the state {template.state!r} is unknown; {suggest(template.state, states)}"
    if template.text is None and template.advice is None and template.hazard is None:
        yield "it changes nothing; add 'text', 'advice' or 'hazard'"
    if template.text is not None and not template.text.strip():
        yield "its text is empty"
    for text in filter(None, (template.text, template.advice)):
        yield from _text_mistakes(text, FIELDS)


def _phrase_mistakes(key: str, text: str) -> Iterator[str]:
    english = ready_phrases(FALLBACK)
    if key not in english:
        yield f"there is no such phrase; {suggest(key, english)}"
    elif key == "months" and len(text.split()) != 12:
        yield "it must be twelve words"
    elif key in list(News) or key.startswith(("cleared_", "advice_", "after_")):
        yield from _text_mistakes(text, FIELDS)
    else:
        yield from _text_mistakes(text, FIELD.findall(english[key]))


def _text_mistakes(text: str, fields: Collection[str]) -> Iterator[str]:
    for name in FIELD.findall(text):
        if name not in fields:
            remedy = suggest(name, fields) if fields else "this phrase has none"
            yield f"{{{name}}} is not a field; {remedy}"
    if re.search("[{}]", FIELD.sub("", text)):
        yield "it has a brace that is not closed or not opened"
    if len(text) > _LONGEST_TEXT:
        yield f"it is over {_LONGEST_TEXT} characters; shorten it"
