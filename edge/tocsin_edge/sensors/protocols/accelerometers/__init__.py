"""Protocols of accelerometers. They give blocks of samples, and no readings."""
