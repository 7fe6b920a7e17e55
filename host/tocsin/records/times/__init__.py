"""UtcTimes: which columns hold them, how they are spelled, and their zones."""
