"""A language's phrases: the ready ones in languages/, under those that the config gives."""

import re
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

_FOLDER = Path(__file__).with_name("languages")
FIELD = re.compile(r"\{([^{}]*)\}")
FALLBACK = "en"


def ready_languages() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def base_language(language: str) -> str:
    """The "es" of "es-MX"."""
    return language.partition("-")[0].lower()


@cache
def ready_phrases(language: str) -> dict[str, str]:
    """Empty for a language that Tocsin does not come with."""
    if base_language(language) not in ready_languages():
        return {}
    return tomllib.loads((_FOLDER / f"{base_language(language)}.toml").read_text("utf-8"))


def fill(template: str, fields: Mapping[str, str]) -> str:
    """Put each field in its braces. A field's own text is never read as a template."""
    text = FIELD.sub(lambda found: fields.get(found[1], ""), template)
    return re.sub(" +", " ", text).strip()


class Phrases:
    def __init__(self, language: str, own: Mapping[str, str]) -> None:
        self._phrases = {**ready_phrases(FALLBACK), **ready_phrases(language), **own}

    def first(self, *keys: str) -> str:
        """The phrase for the first of these keys that has one."""
        return next(self._phrases[key] for key in keys if key in self._phrases)

    def say(self, key: str, **fields: str) -> str:
        return fill(self._phrases[key], fields)

    def number(self, value: float) -> str:
        text = f"{value:.2f}".rstrip("0").rstrip(".") if abs(value) >= 0.1 else f"{value:.2g}"
        return text.replace(".", self._phrases["decimal_mark"])

    def amount(self, value: float | None, unit: str | None) -> str:
        return "" if value is None else f"{self.number(value)} {unit or ''}".strip()

    def duration(self, seconds: float) -> str:
        for key, size, least in (("days", 86400, 2), ("hours", 3600, 1), ("minutes", 60, 1)):
            if seconds >= size * least and (seconds % size == 0 or seconds >= size * 2):
                return self.say(key, count=str(round(seconds / size)))
        return self.say("seconds", count=str(round(seconds)))
