"""What people write today: a sliding window in ObsPy, with a band-pass and STA/LTA on each packet.

usual_quake_script.py UDP_PORT PIPE: it writes 1 and 0 to that descriptor, as it would set a pin.
"""

import os
import socket
import sys

import numpy as np
from obspy import Trace
from obspy.signal.trigger import recursive_sta_lta

RATE, WINDOW = 100, 3000

listener = socket.socket(type=socket.SOCK_DGRAM)
listener.bind(("127.0.0.1", int(sys.argv[1])))
pipe, windows, triggered, is_on = int(sys.argv[2]), {}, {}, False
os.write(pipe, b"0")
while True:
    name, _, *counts = listener.recv(4096).decode().strip("{}").split(",")
    if "EN" not in name:
        continue
    windows[name] = np.append(windows.get(name, []), np.array(counts, float))[-WINDOW:]
    if len(windows[name]) < 10 * RATE:
        continue
    trace = Trace(windows[name].copy(), {"sampling_rate": RATE})
    trace.detrend("demean").filter("bandpass", freqmin=0.7, freqmax=10)
    ratio = recursive_sta_lta(trace.data, RATE // 2, 8 * RATE)[-len(counts) :].max()
    triggered[name] = ratio > (1.0 if triggered.get(name) else 4.0)
    if is_on != any(triggered.values()):
        is_on = not is_on
        os.write(pipe, b"1" if is_on else b"0")
