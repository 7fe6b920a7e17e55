"""`tocsin quake starter`: a run from the model that ships with Tocsin."""

from dataclasses import replace
from pathlib import Path

from tocsin import runs
from tocsin.quake.report import render_report
from tocsin.quake.run import QuakeRun, load, thresholds_for

SHIPPED = Path(__file__).with_name("starter_model")


def starter(limit: float, output: Path) -> QuakeRun:
    """The model forecasts the peak itself, so one model serves every limit."""
    runs.check_destination(output)
    shipped, model = load(SHIPPED)
    lines = (SHIPPED / "SOURCES.txt").read_text(encoding="utf-8").splitlines()
    sources = tuple(line.removeprefix("- ") for line in lines if line.startswith("- "))
    run = replace(shipped, thresholds=thresholds_for(limit), credits=sources)
    runs.save(output, run, model.ir, model.evidence, {runs.REPORT: render_report(run, ()).encode()})
    return run
