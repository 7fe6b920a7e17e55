"""Things on the far end of a serial line."""

import os
import re
import select
import threading
import time
import tty
from contextlib import contextmanager, suppress
from pathlib import Path

from tocsin_edge.sensors.base import Counts
from tocsin_edge.sensors.registry import PROTOCOLS

LINE_PROTOCOLS = {name: {} for name in ("json", "csv", "keyvalue", "nmea", "wxt")}
LINE_PROTOCOLS["regex"] = {"pattern": (r"R(?P<a>.+)",)}


def decoder_for(protocol, **keys):
    sensor = PROTOCOLS[protocol](port=Path("port"), baud=9600, protocol=protocol, **keys)
    return sensor.decoder(Counts(), {})


@contextmanager
def device(link, respond):
    """A pty whose far end calls `respond(data, master)` with what arrives, or with b"" if idle."""
    master, slave = os.openpty()
    tty.setraw(slave)
    Path(link).symlink_to(os.ttyname(slave))
    stop = threading.Event()

    def serve():
        while not stop.is_set():
            with suppress(BlockingIOError):
                ready = select.select([master], [], [], 0.01)[0]
                if answer := respond(os.read(master, 4096) if ready else b"", master):
                    os.write(master, answer)

    os.set_blocking(master, False)
    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    try:
        yield master
    finally:
        stop.set()
        thread.join()
        Path(link).unlink()
        os.close(master)
        os.close(slave)


GSM = (
    "@£$¥èéùìòÇ\nØø\rÅåΔ_ΦΓΛΩΠΨΣΘΞ\x1bÆæßÉ !\"#¤%&'()*+,-./0123456789:;<=>?"
    "¡ABCDEFGHIJKLMNOPQRSTUVWXYZÄÖÑÜ§¿abcdefghijklmnopqrstuvwxyzäöñüà"
)
GSM_ESCAPED = dict(zip("Λ()/<=>¡e", "^{}\\[~]|€", strict=True))


def _nibbles_swapped(digits):
    return re.sub("(.)(.)", r"\2\1", digits + "F" * (len(digits) % 2))


class Modem:
    """Takes and gives text messages as 3GPP TS 27.005 describes, echoing as modems do.

    `texts` holds each number and text as a phone would show it, once all its parts have come.
    """

    def __init__(self):
        self.texts, self.parts, self.tries = [], 0, []
        self.unreachable = set()  # numbers that are barred
        self.network, self.sim = True, "READY"
        self.inbox = {}
        self._heard, self._submitting, self._text_mode, self._joining = "", None, False, {}

    def texts_to(self, number):
        return [text for to, text in self.texts if to == number]

    def receive(self, number, text, at=None):
        """A text comes from a phone. One outside the GSM alphabet comes in UCS-2."""
        digits = number.lstrip("+")
        sender = f"{len(digits):02X}{91 if '+' in number else 81}{_nibbles_swapped(digits)}"
        # The network's clock is three hours behind UTC.
        stamp = _nibbles_swapped(
            time.strftime("%y%m%d%H%M%S", time.gmtime((at or time.time()) - 10800))
        )
        if set(text) <= set(GSM):
            bits = "".join(f"{GSM.index(char):07b}" for char in reversed(text))
            coding, length = "00", len(text)
            data = int(bits or "0", 2).to_bytes(-(-len(bits) // 8), "little")
        else:
            data = text.encode("utf-16-be")
            coding, length = "08", len(data)
        pdu = f"0004{sender}00{coding}{stamp}29{length:02X}{data.hex().upper()}"
        self.inbox[max(self.inbox, default=0) + 1] = pdu

    def __call__(self, data, _master):
        self._heard += data.decode()
        answer = data.decode()
        if "\x1b" in self._heard:
            self._heard, self._submitting = self._heard.rpartition("\x1b")[2], None
        if self._submitting is not None and "\x1a" in self._heard:
            body, self._heard = self._heard.split("\x1a")
            argument, self._submitting = self._submitting, None
            answer += self._submit(argument, body)
        elif self._submitting is None and "\r" in self._heard:
            command, self._heard = self._heard.split("\r")
            answer += self._command(command)
        return answer.encode()

    def _command(self, command):
        name, _, argument = command.partition("=")
        lines = []
        if name == "AT+CMGS":
            self._submitting = argument
            return "\r\n> "
        if name == "AT+CMGF":
            self._text_mode = argument == "1"
        elif name == "AT+CPIN?":
            if self.sim is None:
                return "\r\n+CME ERROR: 10\r\n"
            lines = [f"+CPIN: {self.sim}"]
        elif name in ("AT+CREG?", "AT+CEREG?"):
            lines = [f"{name[2:-1]}: 0,{1 if self.network else 2}"]
        elif name == "AT+CMGL":
            for index, pdu in dict(self.inbox).items():
                lines += [f"+CMGL: {index},0,,{len(pdu) // 2 - 1}", pdu]
        elif name == "AT+CMGD":
            del self.inbox[int(argument)]
        return "\r\n" + "".join(f"{line}\r\n" for line in lines) + "\r\nOK\r\n"

    def _submit(self, argument, body):
        if self._text_mode:
            assert len(body) <= 160
            number, text, (reference, count, place) = argument.strip('"'), body, (0, 1, 1)
        else:
            assert int(argument) == len(body) // 2 - 1
            number, text, (reference, count, place) = self._decoded(bytes.fromhex(body)[1:])
        self.tries.append(number)
        if not self.network or number in self.unreachable:
            return f"\r\n+CMS ERROR: {21 if self.network else 331}\r\n"
        self.parts += 1
        parts = self._joining.setdefault((number, reference, count), {})
        parts[place] = text
        if len(parts) == count:
            del self._joining[number, reference, count]
            self.texts.append((number, "".join(parts[n] for n in sorted(parts))))
        return "\r\n+CMGS: 1\r\n\r\nOK\r\n"

    @staticmethod
    def _decoded(pdu):
        end = 4 + (pdu[2] + 1) // 2
        number = ("+" if pdu[3] == 0x91 else "") + _nibbles_swapped(pdu[4:end].hex())[: pdu[2]]
        (_, coding, _, length), data = pdu[end : end + 4], pdu[end + 4 :]
        assert len(data) <= 140
        header = data[: data[0] + 1] if pdu[0] & 0x40 else b""
        if coding == 8:
            text = data[len(header) : length].decode("utf-16-be")
        else:
            bits = "".join(f"{byte:08b}"[::-1] for byte in data)
            starts = range(-(-len(header) * 8 // 7) * 7, length * 7, 7)
            text = "".join(GSM[int(bits[at : at + 7][::-1], 2)] for at in starts)
            text = re.sub("\x1b(.)", lambda found: GSM_ESCAPED[found[1]], text)
        return number, text, tuple(header[3:]) or (0, 1, 1)
