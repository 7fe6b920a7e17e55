"""From a report to the readings that are believed, each at its own time."""
