"""The calls to Apprise, which `chat` runs in a child process."""

import logging
import re
from typing import Any

from tocsin_edge.base.errors import TocsinError

_SECRET = re.compile(r"[\w.~%-]{6,}")  # any long part of a URL may be a token


def check(url: str) -> None:
    _notifier(url)


def notify(url: str, text: str) -> None:
    import apprise

    notifier = _notifier(url)
    with apprise.LogCapture(level=logging.WARNING, fmt="%(message)s") as log:
        if not notifier.notify(text, body_format=apprise.NotifyFormat.TEXT):
            why = log.getvalue().strip().partition("\n")[0] or "the service did not take it"
            for secret in _SECRET.findall(url.partition("://")[2]):
                why = why.replace(secret, "...")
            raise TocsinError(why[:200])


def _notifier(url: str) -> Any:
    import apprise

    # Without its own name and pictures, which would have a chat show Apprise as the sender.
    asset = apprise.AppriseAsset(app_id="Tocsin", app_desc="Tocsin", image_url_mask="")
    notifier = apprise.Apprise(asset=asset)
    if not notifier.add(url):
        scheme = url.partition("://")[0]
        raise TocsinError(f"Apprise cannot use this {scheme}:// url; compare it with its manual")
    return notifier
