"""What fits in a frame."""

MAX_FRAME = 50  # bytes
MAX_CHANNELS = 7
MAX_ALARMS = 8
LONGEST_EVERY_S = 255 * 60
