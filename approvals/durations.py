"""Durations as the config and the command line write them: 30s, 15m, 12h, 7d."""

import re
from datetime import timedelta

UNITS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}
SECONDS = {name[0]: seconds for name, seconds in UNITS.items()}
LONGEST = timedelta(days=36500)


def parse(text: object) -> timedelta:
    match = re.fullmatch(r"(\d{1,10}(?:\.\d+)?)\s*([smhd])", str(text).strip(), re.IGNORECASE)
    if not match:
        raise ValueError(f'{text!r} is not a duration: write a number and s, m, h or d, as in "7d"')
    seconds = float(match[1]) * SECONDS[match[2].lower()]
    if seconds > LONGEST.total_seconds():
        raise ValueError(f"{text!r} is longer than 100 years")
    return timedelta(seconds=seconds)


def spell(duration: timedelta) -> str:
    """In the largest unit that measures it exactly: "7 days", "90 minutes"."""
    seconds = round(duration.total_seconds())
    name = next(name for name, size in UNITS.items() if seconds % size == 0)
    count = seconds // UNITS[name]
    return f"{count} {name}{'' if count == 1 else 's'}"
