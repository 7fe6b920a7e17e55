"""The code that microcontroller nodes share with the gateway.

`tocsin firmware` translates the methods here to C, and copies them for MicroPython.
"""
