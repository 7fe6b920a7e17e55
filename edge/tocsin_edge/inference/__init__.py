"""Running a compiled model: the engines, and the process that a gateway keeps one in."""
