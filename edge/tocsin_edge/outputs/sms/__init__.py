"""Text messages through a modem on a serial port."""
