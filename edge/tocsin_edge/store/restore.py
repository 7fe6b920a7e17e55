"""The state that a gateway starts from.

The alarms' state is kept twice, in the database and in a small file, and the later copy wins. So a
corrupt database forgets no raised alarm, and neither does a disk too full for a new file.
"""

import json
import logging
from functools import partial
from pathlib import Path
from typing import Any

from tocsin_edge.base.errors import TocsinError, describe
from tocsin_edge.base.processes import in_child
from tocsin_edge.config import Site
from tocsin_edge.store.database import FORMAT, reading

log = logging.getLogger(__name__)

_PATIENCE_S = 3.0
ALARMS, HISTORY = "alarms", "history"

State = dict[str, Any]  # holds ALARMS and HISTORY


def _path(site: Site, name: str) -> Path:
    # A simulation neither inherits real alarms nor leaves any behind.
    return site.state_dir / ("simulated-" * site.simulated + name)


def database_path(site: Site) -> Path:
    return _path(site, "store.sqlite")


def alarms_path(site: Site) -> Path:
    return _path(site, "alarms.json")


def _stored_state(path: Path) -> State:
    with reading(path) as database:
        return {name: database.state(name) for name in (ALARMS, HISTORY)}


def load_state(site: Site) -> State:
    def from_file() -> State:
        return {ALARMS: json.loads(alarms_path(site).read_bytes())}

    def from_database() -> State:
        # On a full disk SQLite may keep trying for ten seconds, or die of a bus error.
        path = database_path(site)
        return in_child(partial(_stored_state, path), _PATIENCE_S) if path.exists() else {}

    state: State = {}
    for load in (from_file, from_database):
        try:
            for name, part in load().items():
                latest = state[name]["serial"] if name in state else 0
                if part and part["format"] == FORMAT and part["serial"] >= latest:
                    state[name] = part
        except (FileNotFoundError, NotADirectoryError):
            pass
        except (TocsinError, OSError, ValueError, KeyError, TypeError) as error:
            log.error("some saved state is unreadable: %s", describe(error))
    return state
