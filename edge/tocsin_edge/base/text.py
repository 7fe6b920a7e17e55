"""Text that is safe to show."""


def printable(text: str) -> str:
    """Replace control characters, so that a file or a sensor cannot steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in text)
