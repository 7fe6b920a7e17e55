"""A table whose entries are imported when they are first used."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import TypeVar, cast

T = TypeVar("T")


class LazyTable(Mapping[str, T]):
    """Each row gives "module:name" within `package`. A gateway loads only the rows that it uses."""

    def __init__(self, package: str, rows: Mapping[str, str]) -> None:
        self._package, self._rows = package, rows

    def __getitem__(self, key: str) -> T:
        module, name = self._rows[key].split(":")
        return cast(T, getattr(import_module(f"{self._package}.{module}"), name))

    def __contains__(self, key: object) -> bool:
        return key in self._rows

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)
