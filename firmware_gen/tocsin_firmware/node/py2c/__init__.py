"""Translates the gateway's portable Python, `tocsin_edge.core.portable`, to C."""
