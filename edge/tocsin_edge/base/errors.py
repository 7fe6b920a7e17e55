"""The error that users see, and how both commands show it."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class TocsinError(Exception):
    """A fault in the user's input. Its message names the file, the place and the remedy."""


class CrashError(TocsinError):
    """A child process crashed or hung."""


def suggest(name: str, known: Iterable[str]) -> str:
    """The remedy for an unknown name: the nearest known one, or else the list."""
    import difflib

    names = list(known)
    if close := difflib.get_close_matches(name, names, n=1):
        return f"did you mean {close[0]!r}?"
    return "choose from " + ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")


def repeated(names: Iterable[str]) -> list[str]:
    listed = list(names)
    return sorted({name for name in listed if listed.count(name) > 1})


def describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put the place in front of any user error from the block."""
    try:
        yield
    except TocsinError as error:
        raise type(error)(f"{place}: {error}") from None


@contextmanager
def exit_on_error() -> Iterator[None]:
    try:
        yield
    except (TocsinError, OSError) as error:
        sys.exit(f"error: {describe(error)}")
    except KeyboardInterrupt:
        sys.exit(130)
