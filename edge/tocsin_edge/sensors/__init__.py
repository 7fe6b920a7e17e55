"""From a cable, a radio or a network to readings.

A transport (`transports/`) brings packets or a stream of bytes. A protocol (`protocols/`) decodes
them into reports. `source.py` joins one of each. Either kind is one module and one row of a table.
"""
