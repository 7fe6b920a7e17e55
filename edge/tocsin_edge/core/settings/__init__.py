"""What the config and a channel's name say about channels and alarms."""
