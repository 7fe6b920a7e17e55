"""Text whose columns are set apart by spaces, rewritten with tabs."""

import re
from statistics import mode

from tocsin.records.formats.header import is_comment, is_value

# A date with its time of day is one cell, and so is a name with its unit in brackets.
_CELL = re.compile(
    r"""(?x) "[^"]*" | \d{1,4}[-/.]\w{1,3}[-/.]\d{1,4} \s+ \d\d?:[\d:.]+ (?:\s?[AaPp][Mm]?\b)? \S*
    | \S+ (?:\ [(\[] [^()\[\]]* [)\]])?"""
)
_DATE_AND_TIME = re.compile(r"(?i)\b(date|datum)\s+(time|zeit|uhrzeit)\b")


def with_tabs(text: bytes, top: list[str]) -> bytes:
    """`top` holds the first lines of the text."""
    rows = [list(_CELL.finditer(line)) for line in top]
    values = [row for row in rows if row and not is_comment(row[0][0]) and _is_values(row)] or rows
    width = mode(len(row) for row in values[::-1][:40])
    model = [row for row in values if len(row) == width][-1]
    lines = ["\t".join(_cells(line, row, model)) for line, row in zip(top, rows, strict=True)]
    rest = text.decode().split("\n")[len(top) :]
    return "\n".join(lines + ["\t".join(_CELL.findall(line)) for line in rest]).encode()


def _is_values(row: list[re.Match[str]]) -> bool:
    return 2 * sum(is_value(cell[0]) for cell in row) > len(row)


def _cells(line: str, row: list[re.Match[str]], model: list[re.Match[str]]) -> list[str]:
    """Split a line that may be a header as the `model` row of values is split."""
    if len(row) == len(model) or not row or _is_values(row) or re.search(r"[=:](\s|$)|\s=", line):
        return [cell[0] for cell in row]
    plain = _DATE_AND_TIME.sub(r"\1_\2", line.lstrip("# "))
    for cells in (_CELL.findall(plain), re.split(r"\s{2,}|\t", plain.strip())):
        if len(cells) == len(model):
            return cells
    if "  " not in line or "  " not in model[0].string:
        return [line.strip().replace("\t", " ")]
    columns: list[list[str]] = [[] for _ in model]  # of fixed width: each word joins the nearest
    for word in row:
        apart = [max(cell.start(), word.start()) - min(cell.end(), word.end()) for cell in model]
        columns[apart.index(min(apart))].append(word[0])
    return [" ".join(words) for words in columns]
