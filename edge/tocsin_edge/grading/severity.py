"""Which grade is worse, and the colour of each."""

import colorsys
import re
from collections.abc import Sequence

from tocsin_edge.base.errors import TocsinError, suggest

# From the least damage to the most, for grades that are words.
_WORDS = (
    "none|no |undamaged|intact|safe|green",
    "negligible",
    "low|slight|light|minor",
    "medium|moderate|restricted|yellow",
    "high|heavy|severe|major|extensive|unsafe|red",
    "very heavy|very severe|very high",
    "destr|collaps|complete|total",
)
_UNORDERED = ("#9ecae1", "#a1d99b", "#bcbddc", "#d9d9d9", "#8dd3c7", "#e5d8bd")


def named_severities(classes: Sequence[str]) -> list[float] | None:
    """Return a number for each class, larger for worse; None if their names do not tell."""
    ranks = [rank for name in classes if (rank := _rank(name.lower())) is not None]
    return ranks if len(set(ranks)) == len(classes) else None


def severities(classes: Sequence[str], worst: str | None) -> list[float]:
    """Return a number for each class, larger for worse. `worst` overrules their names."""
    if worst is not None and worst not in classes:
        raise TocsinError(f"--worst {worst!r} is no grade of the model; {suggest(worst, classes)}")
    ranks = named_severities(classes)
    if worst is None:
        if ranks is None:
            raise TocsinError(f"name the worst of the grades {', '.join(classes)} with --worst")
        return ranks
    if ranks and ranks[classes.index(worst)] == max(ranks):
        return ranks
    if ranks and ranks[classes.index(worst)] == min(ranks):
        return [-rank for rank in ranks]
    return [float(name == worst) for name in classes]


def colours(classes: Sequence[str], ranks: Sequence[float] | None) -> dict[str, str]:
    """Return each grade's colour, mildest first: from pale yellow to red. Grades with no order get
    colours that suggest none."""
    found = {}
    for at in sorted(range(len(classes)), key=lambda at: ranks[at] if ranks else at):
        if ranks and (ranks.count(ranks[at]) == 1):
            share = sum(rank < ranks[at] for rank in ranks) / (len(ranks) - 1)
            parts = colorsys.hls_to_rgb((52 - 50 * share) / 360, 0.8 - 0.2 * share, 0.85)
            found[classes[at]] = "#" + "".join(f"{round(255 * part):02x}" for part in parts)
        else:
            found[classes[at]] = _UNORDERED[at % len(_UNORDERED)]
    return found


def _rank(name: str) -> float | None:
    if number := re.search(r"\d+(\.\d+)?", name):
        return float(number[0])
    matching = [
        rank
        for rank, words in enumerate(_WORDS)
        if re.search(rf"\b({words})", name.replace("_", " ") + " ")
    ]
    return matching[-1] if matching else None
