"""Commands for a site that has no record yet."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tocsin import progress
from tocsin.cli.options import Json, Names, Output, Seed, noting, reads_records, report
from tocsin.records.options import DEFAULTS, ReadOptions


def starter(
    output: Output,
    warn: Annotated[
        list[str], Option(metavar='"COL >= N"', help="the flood level; repeat it for more limits")
    ],
    within: Annotated[str, Option(metavar="6h", help="how far ahead to warn")],
    low: Annotated[float, Option(metavar="N", help="what the gauge reads in dry weather")],
    rain: Annotated[Names, Option(metavar="COL", help="a rain gauge's channel")] = None,
    severity: Annotated[Names, Option(metavar="NAME", help="as for train")] = None,
    fitted: Annotated[
        Path | None, Option("--from", metavar="FILE", help="a model that fit-starter wrote")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write a run for a river with no record. It learns that river on the gateway."""
    from tocsin.training.forecast.limits import parse_goal
    from tocsin.training.forecast.starter_model import SHIPPED, Starter
    from tocsin.training.starter.new_site import write_starter
    from tocsin_edge.base import schema

    goal = parse_goal(warn, within, severity or ())
    run, moved = write_starter(Starter.load(fitted or SHIPPED), goal, low, rain or (), output)
    lines = [f"Wrote {output}: it {run.description}.", run.method]
    if not rain:
        lines.append("With no --rain it sees a flood only once the river has begun to rise.")
    if moved:
        lines.append(f"The run that was there is now {moved}")
    report(as_json, "\n".join(lines), **schema.encode(run), moved_to=moved)


@reads_records
def fit_starter(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="a record for each river")],
    output: Output,
    column: Annotated[
        Names, Option(metavar="COL", help="the level or flow: each file's first of these")
    ] = None,
    leave_out: Annotated[
        Names, Option(metavar="BASIN", help="skip files and folders whose names start so")
    ] = None,
    credit: Annotated[
        Path | None, Option(metavar="FILE", help="text that credits the records' sources")
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
    reading: ReadOptions = DEFAULTS,
) -> None:
    """Fit a starter model on the records of many rivers."""
    with progress.on_terminal() as show:
        from tocsin.records.writing import refuse_overwriting
        from tocsin.training.starter import pooling
        from tocsin_edge.base.files import check_replaceable

        refuse_overwriting(output, [*files, *filter(None, [credit])])
        check_replaceable(output, ".json")
        sources = credit.read_text("utf-8-sig", errors="replace") if credit else ""
        fitted = pooling.fit_starter(
            files, column or (), leave_out or (), sources, noting(reading), seed, show
        )
    fitted.save(output)
    text = f"Wrote {output}, from {len(fitted.records)} records. Give it to `starter --from`."
    report(as_json, text, records=fitted.records)


COMMANDS = (starter, fit_starter)
