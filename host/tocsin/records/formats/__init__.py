"""File formats: from a file's bytes to a `Sheet`. `detect.read_sheet` is the way in."""
