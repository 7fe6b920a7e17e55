"""Phone numbers as people write them, and a spreadsheet of them."""

import csv
import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from tocsin_edge.base.errors import TocsinError, describe
from tocsin_edge.base.plain_csv import PlainCsv

_PHONE_COLUMNS = ("phone", "phone number", "mobile", "mobile number", "telephone", "number")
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
        with PlainCsv.open(path) as table:
            phone = next(filter(table.has, _PHONE_COLUMNS), None)
            if phone is None:
                raise TocsinError("line 1 must name a column 'phone'; save the sheet as CSV UTF-8")
            columns = [phone, *filter(table.has, ("name", "language"))]
            rows = table.rows(columns, verbatim=columns)
            while True:
                try:
                    row = dict(zip(columns, next(rows), strict=True))
                    number = _from_cell(row[phone], country_code)
                    contacts.append(Contact(number, row.get("name", ""), row.get("language")))
                except StopIteration:
                    break
                except (TocsinError, csv.Error) as error:
                    mistakes.append(f"{path}: line {table.line}: {error}")
    except OSError as error:
        mistakes.append(describe(error))
    except TocsinError as error:
        mistakes.append(f"{path}: {error}")
    return contacts, mistakes


def _from_cell(cell: str, country_code: str | None) -> str:
    number = dialled(cell, country_code)
    if not number.startswith(("+", "0")):
        raise TocsinError(
            f"{cell!r} may have lost its + or 0, as spreadsheets drop them; "
            'add them, or give the output a country_code such as "+977"'
        )
    return number
