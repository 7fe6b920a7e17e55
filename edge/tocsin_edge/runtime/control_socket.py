"""How commands reach a running gateway: one JSON request and answer over a Unix socket.

The socket is in the state folder, whose permissions guard it. If the disk will not take it, an
abstract socket stands in, for the gateway's own user and root, so a siren can still be silenced.
"""

import fcntl
import json
import os
import socket
import struct
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.json_bytes import json_bytes

_NAME = "gateway.sock"
_LONGEST_ADDRESS = 100
_TIMEOUT_S = 10.0

Handler = Callable[[dict[str, Any]], dict[str, Any]]


@contextmanager
def _address(state_dir: Path) -> Iterator[tuple[int, str]]:
    folder = os.open(state_dir, os.O_RDONLY | os.O_DIRECTORY)
    try:
        path = state_dir / _NAME
        fits = len(bytes(path)) <= _LONGEST_ADDRESS
        yield folder, str(path) if fits else f"/proc/self/fd/{folder}/{_NAME}"
    finally:
        os.close(folder)


def _abstract(state_dir: Path) -> str:
    return f"\0tocsin-{zlib.crc32(bytes(state_dir.resolve())):08x}"


def _peer(connection: socket.socket) -> int:
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return int(struct.unpack("iII", credentials)[1])


@contextmanager
def serving(state_dir: Path, handle: Handler) -> Iterator[None]:
    """Claim the state folder for this gateway, and answer `ask` until the block ends."""
    with ExitStack() as stack:
        server, users = stack.enter_context(socket.socket(socket.AF_UNIX)), None
        try:
            state_dir.mkdir(parents=True, exist_ok=True)
            folder, address = stack.enter_context(_address(state_dir))
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            Path(address).unlink(missing_ok=True)
            os.fchmod(server.fileno(), 0o770)
            server.bind(address)
            stack.callback(_remove, Path(address))
        except BlockingIOError:
            raise TocsinError(f"{state_dir}: a gateway is already running here") from None
        except OSError:
            users = (0, os.geteuid())
            with suppress(OSError):  # a dead disk is no reason to stop warning people
                server.bind(_abstract(state_dir))
        with suppress(OSError):
            server.listen()
            threading.Thread(target=_accept, args=(server, users, handle), daemon=True).start()
        yield


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _accept(server: socket.socket, users: tuple[int, ...] | None, handle: Handler) -> None:
    while server.fileno() >= 0:
        with suppress(OSError):
            client = server.accept()[0]
            if users and _peer(client) not in users:
                client.close()
            else:
                threading.Thread(target=_answer, args=(client, handle), daemon=True).start()


def _answer(client: socket.socket, handle: Handler) -> None:
    with suppress(OSError, ValueError), client, client.makefile("rb") as lines:
        client.settimeout(_TIMEOUT_S)
        request = json.loads(lines.readline(1 << 16))
        try:
            answer = handle(request)
        except TocsinError as error:
            answer = {"error": str(error)}
        client.sendall(json_bytes(answer))


def ask(state_dir: Path, command: str, wait: float = 0.0, **details: Any) -> dict[str, Any] | None:
    """None if no gateway is running there. `wait` is how long the work itself may take."""
    with socket.socket(socket.AF_UNIX) as client:
        try:
            client.settimeout(_TIMEOUT_S + wait)
            _connect(client, state_dir)
            client.sendall(json.dumps({"command": command, **details}).encode() + b"\n")
            with client.makefile("rb") as lines:
                answer = dict(json.load(lines))
        except (ConnectionError, ValueError):
            return None
        except PermissionError:
            raise TocsinError(
                f"{state_dir}: this user may not reach the gateway; use sudo"
            ) from None
        except OSError as error:
            raise TocsinError(f"{state_dir}: cannot reach the gateway: {error}") from None
    if "error" in answer:
        raise TocsinError(answer["error"])
    return answer


def tell(state_dir: Path, command: str, **details: Any) -> dict[str, Any]:
    if (answer := ask(state_dir, command, **details)) is None:
        raise TocsinError(
            f"{state_dir}: no gateway is running here; start it with `tocsin-edge run`"
        )
    return answer


def _connect(client: socket.socket, state_dir: Path) -> None:
    try:
        with _address(state_dir) as (_, address):
            client.connect(address)
    except (FileNotFoundError, NotADirectoryError, ConnectionError):
        client.connect(_abstract(state_dir))
