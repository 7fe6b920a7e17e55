"""`tocsin quake`: commands for earthquake warning from an accelerometer."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from tocsin import progress
from tocsin.cli.options import Json, Output, Seed, StrictCommand, report
from tocsin.records.options import ReadOptions
from tocsin_edge.base.errors import located

if TYPE_CHECKING:
    from tocsin.quake.run import QuakeRun

Limit = Annotated[str, Option(metavar="80gal", help="the shaking to warn of: 25gal to 250gal")]
Unit = Annotated[str | None, Option(metavar="gal|g|mg|m/s2", help="of files that state none")]
Time = Annotated[str | None, Option(metavar="COL", help="the time column, if it is not found")]
Decimal = Annotated[str | None, Option(metavar="point|comma", help="for 1,234")]
DateOrder = Annotated[str | None, Option(metavar="dmy|mdy|ymd", help="for 01/02/2024")]

app = Typer(
    help="Warn of strong shaking from its first seconds.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@app.command(cls=StrictCommand)
def starter(output: Output, limit: Limit = "80gal", as_json: Json = False) -> None:
    """Make a run from the model that ships with Tocsin. It needs no records."""
    gal = _gal(limit)
    from tocsin.quake.starter import starter

    _report_run(starter(gal, output), output, as_json)


@app.command(cls=StrictCommand)
def train(
    quakes: Annotated[Path, Argument(metavar="QUAKES", help="a folder of EVENT/STATION files")],
    output: Output,
    noise: Annotated[
        Path | None, Option(metavar="FOLDER", help="records with no earthquake")
    ] = None,
    limit: Limit = "80gal",
    unit: Unit = None,
    time: Time = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Fit a model on your own accelerograms, and score it on earthquakes that it has not seen."""
    gal, reading = _gal(limit), ReadOptions(time, decimal=decimal, date_order=date_order)
    from tocsin.quake.train import train

    with progress.on_terminal() as show:
        run = train(quakes, noise, gal, output, unit, reading, seed, show)
    _report_run(run, output, as_json)


@app.command(cls=StrictCommand)
def predict(
    run: Annotated[Path, Argument(metavar="RUN", help="a folder that starter or train wrote")],
    records: Annotated[Path, Argument(metavar="FOLDER", help="of accelerograms, or one file")],
    output: Output,
    unit: Unit = None,
    time: Time = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    as_json: Json = False,
) -> None:
    """Write when the alarm would sound on each record, and how hard the ground shook."""
    from tocsin.quake.predict import predict

    reading = ReadOptions(time, decimal=decimal, date_order=date_order)
    with progress.on_terminal() as show:
        rows = predict(run, records, output, unit, reading, show)
    alarms = sum(row.alarm_s is not None for row in rows)
    text = f"Wrote {output}. The alarm sounds on {alarms} of {len(rows)} records."
    report(as_json, text, records=len(rows), alarms=alarms)


def _gal(limit: str) -> float:
    from tocsin_edge.seismic.units import parse_limit

    with located("--limit"):
        return parse_limit(limit)


def _report_run(run: "QuakeRun", output: Path, as_json: bool) -> None:
    from tocsin.quake.report import headline
    from tocsin.runs import REPORT
    from tocsin_edge.base.schema import encode

    text = f"Wrote {output}, which {run.description}.\n{headline(run)}\nSee {output / REPORT}."
    report(as_json, text, **encode(run))
