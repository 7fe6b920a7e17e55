"""From readings to alarm changes. Nothing here does I/O: each call is given values and a time."""
