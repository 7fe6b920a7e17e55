"""The time on a resident's clock."""

from datetime import UTC, datetime, tzinfo

from tocsin_edge.base.errors import TocsinError, suggest


def time_zone(name: str | None) -> tzinfo | None:
    """None is the system's own."""
    if name is None:
        return None
    from zoneinfo import ZoneInfo, available_timezones

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        cities = {zone.rpartition("/")[2]: zone for zone in sorted(available_timezones())}
        remedy = suggest(cities.get(name.title(), name), cities.values())
        if not remedy.startswith("did"):
            remedy = 'write it like "Asia/Kathmandu"'
        raise TocsinError(f"time_zone: {name!r} is unknown; {remedy}") from None


def local_time(seconds: float, zone: tzinfo | None) -> datetime:
    return datetime.fromtimestamp(seconds, UTC).astimezone(zone)
