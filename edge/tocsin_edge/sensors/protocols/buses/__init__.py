"""Protocols in which the gateway asks, and one device at a time answers."""
