"""What `check` says of the people at the far end of the outputs."""

from collections.abc import Iterator, Sequence

from tocsin_edge.core.portable.alarms import Severity, Source
from tocsin_edge.outputs.base import Output
from tocsin_edge.wording.phrases import base_language, ready_phrases
from tocsin_edge.wording.settings import MessageSettings


def unheard_faults(outputs: Sequence[Output], faults: Sequence[str]) -> Iterator[str]:
    unheard = [
        name
        for name in faults
        if not any(output.follows(name, Source.FAULT, Severity.ADVISORY) for output in outputs)
    ]
    if outputs and unheard == list(faults):
        yield (
            "faults reach nobody, so a dead sensor would go unnoticed; "
            "add an [[output]] that follows faults, such as sms or webhook"
        )
    elif outputs:
        if others := [name for name in unheard if not name.startswith("output-fault:")]:
            yield f"these faults reach nobody: {', '.join(others)}; have an output follow them"
        for name in (name for name in unheard if name not in others):
            label = name.partition(":")[2]
            yield f"if the output {label!r} fails, its fault reaches nobody; add a second one"


def recipient_mistakes(outputs: Sequence[Output], settings: MessageSettings) -> Iterator[str]:
    for output in outputs:
        recipients, mistakes = output.recipients()
        unknown = {each.language for each in recipients if each.language} - set(settings.languages)
        mistakes += [f"{name!r} is not in messages.languages; add it" for name in sorted(unknown)]
        yield from (f"the output {output.label!r}: {mistake}" for mistake in mistakes)


def wording_notes(settings: MessageSettings, of_english_too: bool = False) -> Iterator[str]:
    for language in settings.languages:
        if language in settings.checked:
            continue
        if not ready_phrases(language):
            yield f"in {language!r}, whatever the config does not word is in English"
        elif of_english_too or base_language(language) != "en":
            yield (
                f"the wording in {language!r} is machine-written; have a speaker read "
                "`tocsin-edge preview`, then add the language to messages.checked"
            )


def schedule_notes(outputs: Sequence[Output], clock_is_trusted: bool) -> Iterator[str]:
    if not clock_is_trusted and any(output.test for output in outputs):
        yield "no scheduled test runs while the clock is not trusted, as now; see trust_clock"
