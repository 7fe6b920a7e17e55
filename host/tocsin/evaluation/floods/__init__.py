"""Replaying a warning through a record: its floods, alarms, hindcast and false-alarm budget."""
