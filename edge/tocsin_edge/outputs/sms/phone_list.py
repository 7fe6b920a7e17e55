"""Phone numbers as people write them, and a spreadsheet of them."""

import csv
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tocsin_edge.base.errors import TocsinError, describe
from tocsin_edge.base.plain_csv import PlainCsv

_PHONE_COLUMNS = ("phone", "phone number", "mobile", "mobile number", "telephone", "number")
_LANGUAGES = {"english": "en", "spanish": "es", "español": "es", "french": "fr", "français": "fr"}
_LANGUAGES |= {"nepali": "ne", "नेपाली": "ne", "indonesian": "id", "bahasa indonesia": "id"}
_SHORTEST_INTERNATIONAL = 11  # digits, for a number that has lost its plus


class Contact(NamedTuple):
    number: str
    name: str = ""
    language: str | None = None


def dialled(written: str, country_code: str | None = None) -> str:
    """Its digits, after a plus if it is international. It is made so if the country is known."""
    kept = (c for c in written.replace("(0)", "") if unicodedata.category(c) not in ("Cf", "Pd"))
    number = "".join(str(unicodedata.decimal(c, c)) for c in kept)
    number = re.sub(r"[\s()./']", "", re.sub(r"^(\d{7,})[.,]00?$", r"\1", number))
    if re.fullmatch(r"[\d,]+E\+?\d+", number, re.IGNORECASE):
        raise TocsinError(f"{written!r} has lost digits; format the column as text, and retype it")
    if not re.fullmatch(r"\+?[0-9]{3,20}", number):
        raise TocsinError(f'{written!r} is not a phone number; write it like "+15550100"')
    if number.startswith("+") or country_code is None:
        return number
    if number.startswith("00"):
        return f"+{number[2:]}"
    if f"+{number}".startswith(country_code) and len(number) >= _SHORTEST_INTERNATIONAL:
        return f"+{number}"
    return country_code + number.removeprefix("0")


def read_contacts(path: Path, country_code: str | None) -> tuple[list[Contact], list[str]]:
    """The rows that can be used, and what is wrong with the rest: one slip costs one row."""
    contacts: list[Contact] = []
    mistakes: list[str] = []
    try:
        with PlainCsv.open(path, (*_PHONE_COLUMNS, "name", "language")) as table:
            for row in _rows(table):
                try:
                    if isinstance(row, csv.Error):
                        raise TocsinError(str(row))
                    number = _from_cell(row["phone"], country_code)
                    language = _language_code(row.get("language", ""))
                    contacts.append(Contact(number, row.get("name", ""), language))
                except TocsinError as error:
                    mistakes.append(f"{path}: line {table.line}: {error}")
    except OSError as error:
        mistakes.append(describe(error))
    except TocsinError as error:
        mistakes.append(f"{path}: {error}")
    return contacts, mistakes


def _rows(table: PlainCsv) -> Iterator[dict[str, str] | csv.Error]:
    phone = next(filter(table.has, _PHONE_COLUMNS), None)
    if phone is None:
        raise TocsinError("its header must name a column 'phone'; save the sheet as CSV UTF-8")
    others = [name for name in ("name", "language") if table.has(name)]
    while True:
        try:
            for cells in table.rows([phone, *others], verbatim=[phone, *others]):
                yield dict(zip(["phone", *others], cells, strict=True))
            return
        except csv.Error as error:
            yield error


def _language_code(cell: str) -> str | None:
    language, dash, region = cell.replace("_", "-").partition("-")
    return _LANGUAGES.get(language.lower(), language.lower()) + dash + region.upper() or None


def _from_cell(cell: str, country_code: str | None) -> str:
    number = dialled(cell, country_code)
    if not number.startswith(("+", "0")):
        raise TocsinError(
            f"{cell!r} may have lost its + or 0, as spreadsheets drop them; "
            'add them, or give the output a country_code such as "+977"'
        )
    return number
