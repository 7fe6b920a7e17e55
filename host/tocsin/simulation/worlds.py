"""World-A and World-B: the synthetic station of Alsafasfeh et al. (2026), hourly through 2024.

The distributions are the paper's. It gives no coefficients between variables, no label thresholds
and nothing of World-B's climate; those here were chosen to come close to its class counts.
"""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl

from tocsin_edge.base.errors import TocsinError
from tocsin_firmware.floats import Array

HOURS = 8784
CLASSES = ("none", "flood", "earthquake")

FLOOD_FLOW, FLOOD_WIND, FLOOD_HUMIDITY = 150.0, 6.0, 70.0
QUAKE_MAGNITUDE, QUAKE_DEPTH, QUAKE_FREQUENCY = 3.5, 15.0, 3


@dataclass(frozen=True)
class World:
    seed: int
    mean_temperature: float
    storms_per_hour: float
    rain_chance: float  # in an hour with no storm
    magnitude_rate: float
    mean_depth: float


WORLDS = {
    "a": World(42, 25.0, 1 / 150, 0.08, 1.0, 12.0),
    "b": World(43, 23.5, 1 / 55, 0.12, 1.13, 14.0),
}


def simulate(name: str, seed: int | None = None) -> pl.DataFrame:
    if name.lower() not in WORLDS:
        raise TocsinError(f"the world {name!r} is unknown; choose a or b")
    world = WORLDS[name.lower()]
    random = np.random.default_rng([world.seed if seed is None else seed, world.seed])
    weather = _weather(world, random)
    frame = pl.DataFrame(weather | _river(weather["rain_mm"], random) | _ground(world, random))
    start, end = datetime(2024, 1, 1), datetime(2025, 1, 1)
    times = pl.datetime_range(start, end, "1h", closed="left", eager=True)
    frame = frame.with_columns(pl.col(pl.Float64).round(2))  # labels follow the values as written
    return frame.select(times.dt.strftime("%Y-%m-%d %H:%M").alias("time"), pl.all(), _label())


def _weather(world: World, random: np.random.Generator) -> dict[str, Array]:
    hour = np.arange(HOURS)
    summer = -np.cos(2 * np.pi * (hour - 15 * 24) / HOURS)
    afternoon = np.cos(2 * np.pi * (hour % 24 - 15) / 24)
    storm = np.zeros(HOURS, bool)
    for start in np.flatnonzero(random.random(HOURS) < world.storms_per_hour * (1 - 0.4 * summer)):
        storm[start : start + random.integers(6, 25)] = True
    # The three terms' variances add up to 25, for the paper's standard deviation of 5.
    swing = 4 * summer + 3 * afternoon + random.normal(0, np.sqrt(12.5), HOURS)
    temperature = np.clip(world.mean_temperature + swing, -5, 45)
    humidity = 68 - 1.6 * (temperature - 25) + 10 * storm + random.normal(0, 3, HOURS)
    wind = random.rayleigh(3.5, HOURS) + storm * random.gamma(2.0, 2.5, HOURS)
    chance = world.rain_chance * (1 - 0.4 * summer) * (1 + 0.3 * afternoon)
    rains = random.random(HOURS) < np.where(storm, 0.75, chance)
    return {
        "temperature_c": temperature,
        "humidity_pct": np.clip(humidity, 20, 100),
        "wind_speed_ms": np.minimum(wind, 28),
        "rain_mm": rains * random.gamma(1.8, 4.0, HOURS),
    }


def _river(rain: Array, random: np.random.Generator) -> dict[str, Array]:
    above_base = np.zeros(HOURS)
    for hour in range(1, HOURS):
        above_base[hour] = 0.965 * above_base[hour - 1] + 0.02 * rain[hour]
    level = 1.0 + above_base + random.normal(0, 0.01, HOURS)
    flow = 45 * (level - 0.5) ** 1.6 + random.normal(0, 6, HOURS)
    return {"water_level_m": level, "flow_rate_m3s": np.maximum(flow, 0)}


def _ground(world: World, random: np.random.Generator) -> dict[str, Array]:
    magnitude = np.minimum(random.exponential(1 / world.magnitude_rate, HOURS), 6.5)
    depth = np.clip(random.normal(world.mean_depth, 6, HOURS), 0.5, 50)
    return {
        "seismic_magnitude": magnitude,
        "seismic_depth_km": depth,
        "seismic_frequency": random.poisson(8 * np.exp(-0.45 * magnitude - 0.02 * depth)),
    }


def _label() -> pl.Expr:
    """The paper's Algorithm 1: an earthquake outranks a flood."""
    quake = pl.col("seismic_frequency") < QUAKE_FREQUENCY
    quake &= (pl.col("seismic_depth_km") < QUAKE_DEPTH) & (
        pl.col("seismic_magnitude") > QUAKE_MAGNITUDE
    )
    flood = pl.col("flow_rate_m3s") > FLOOD_FLOW
    flood &= (pl.col("wind_speed_ms") > FLOOD_WIND) & (pl.col("humidity_pct") > FLOOD_HUMIDITY)
    none, flooded, shaken = map(pl.lit, CLASSES)
    return pl.when(quake).then(shaken).when(flood).then(flooded).otherwise(none).alias("label")
