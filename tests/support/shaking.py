"""Made-up accelerograms, and the packets that each kind of accelerometer would send of one."""

import json
import struct

import numpy as np
from scipy import signal

GRAVITY = 980.665
SHAKE_COUNTS_A_GAL = 3845.0


def quiet(seconds, rate=100.0, floor=0.05, seed=0):
    """Rows of z, x and y in gal, from a level sensor at rest."""
    noise = np.random.default_rng(seed).normal(0, floor, (round(seconds * rate), 3))
    return noise + np.array([GRAVITY, 0, 0])


def earthquake(peak=200.0, rate=100.0, before=10.0, after=10.0, s_minus_p=5.0, seed=1):
    """A P wave that is mostly vertical, and then an S wave of about `peak` gal."""
    times = np.arange(round((before + s_minus_p + after) * 500)) / 500 - before
    noise = np.random.default_rng(seed).normal(size=(2, len(times), 3))

    def wave(noise, band, since, decay_s):
        passed = signal.sosfilt(signal.butter(2, band, "bandpass", fs=500, output="sos"), noise, 0)
        since = np.maximum(since, 0)
        return (
            passed / passed.std() * ((1 - np.exp(-2 * since)) * np.exp(-since / decay_s))[:, None]
        )

    p_wave = wave(noise[0], (1, 9), times, 12.0) * [0.055, 0.025, 0.025]
    s_wave = wave(noise[1], (0.7, 5), times - s_minus_p, 3.0) * [0.25, 0.6, 0.6]
    motion = (p_wave + s_wave)[(np.arange(round(len(times) * rate / 500)) * 500 / rate).astype(int)]
    return motion * peak + quiet(len(motion) / rate, rate, seed=seed)


def reaches(samples, limit=80.0):
    """The number of the first sample at the limit."""
    return int((np.abs(samples - samples[0]).max(axis=1) >= limit).argmax())


def shake_packets(samples, start=1.8e9, rate=100.0):
    """Four to each quarter of a second: the geophone's, and one for each axis."""
    for at in range(0, len(samples) - 24, 25):
        counts = np.round(samples[at : at + 25] * SHAKE_COUNTS_A_GAL).astype(int)
        for channel, axis in (("EHZ", 1), ("ENZ", 0), ("ENN", 2), ("ENE", 1)):
            values = ", ".join(map(str, counts[:, axis]))
            yield f"{{'{channel}', {start + at / rate:.3f}, {values}}}".encode()


def witmotion_frames(samples):
    """Each sample's frame, and the frame of angles that follows it."""
    for z, x, y in np.round(samples * 32768 / (16 * GRAVITY)).astype(int):
        bodies = struct.pack("<2B4h", 0x55, 0x51, x, y, z, 2500), b"\x55\x53" + b"\x55\x51" * 4
        yield b"".join(body + bytes([sum(body) & 0xFF]) for body in bodies)


def openeew_messages(samples, rate=31.25, device="a1", start=1.8e9, shape=lambda axes: axes):
    for at in range(0, len(samples) - 31, 32):
        z, x, y = (samples[at : at + 32] - [GRAVITY, 0, 0]).round(3).T.tolist()
        facts = {"device_id": device, "device_t": start + (at + 31) / rate, "sr": rate}
        yield json.dumps(facts | shape({"x": x, "y": y, "z": z})).encode()


def write_csv(path, samples, rate=100.0):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = np.column_stack([np.arange(len(samples)) / rate, samples])
    np.savetxt(path, rows, "%.4f", ",", header="time,z_gal,x_gal,y_gal", comments="")
