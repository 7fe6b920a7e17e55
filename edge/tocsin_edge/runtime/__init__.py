"""The running gateway: its threads, its shared state, and how commands reach it."""
