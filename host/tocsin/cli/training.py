"""Commands that learn from records, and score them."""

import shlex
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

from typer import Option

from tocsin import progress
from tocsin.cli.options import (
    Files,
    Ignore,
    Json,
    Level,
    Names,
    Output,
    RunFolder,
    Seed,
    noting,
    reads_records,
    report,
)
from tocsin.records.options import DEFAULTS, ReadOptions
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.files import write_atomically

Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="work on this Dask cluster, not on local cores")
]
Categorical = Annotated[Names, Option(metavar="COL", help="its numbers are names, not amounts")]


@reads_records
def train(
    files: Files,
    output: Output,
    target: Annotated[str | None, Option(metavar="COL", help="learn this column's classes")] = None,
    warn: Annotated[
        Names, Option(metavar='"COL >= N"', help="or warn of this; repeat it for more limits")
    ] = None,
    within: Annotated[str | None, Option(metavar="6h", help="how far ahead to warn")] = None,
    event: Annotated[Names, Option(metavar="COL", help="a reported event: never held")] = None,
    level: Level = None,
    use: Annotated[Names, Option(metavar="COL", help="learn from these columns only")] = None,
    ignore: Ignore = None,
    normal: Annotated[str | None, Option(metavar="CLASS", help="the class with no alarm")] = None,
    model: Annotated[
        Names,
        Option(
            metavar="NAME",
            help="logistic, forest, xgboost; to warn, also network (the default), starter, rule, "
            "blend; for a table, also tree, gbm, "
            "adaboost, lightgbm, voting, bagging, stacking, ffn, kan, blend",
        ),
    ] = None,
    recipe: Annotated[
        str, Option(metavar="NAME", help="default, paper or damage-paper")
    ] = "default",
    false_alarms: Annotated[
        float | None, Option(metavar="N", help="allow the warning this many a year")
    ] = None,
    severity: Annotated[
        Names,
        Option(
            metavar="NAME",
            help="add a warning level, advisory or emergency; with several --warn, each one's",
        ),
    ] = None,
    rain_forecast: Annotated[
        str | None, Option(metavar="COL", help="the rain expected within the warning time")
    ] = None,
    board: Annotated[str | None, Option(metavar="NAME", help="keep a model that fits it")] = None,
    categorical: Categorical = None,
    place: Annotated[
        Names, Option(metavar="COL", help="a district or ward, if its name does not say so")
    ] = None,
    encode: Annotated[
        str | None, Option(metavar="NAME", help="categories: profile, target, one-hot or label")
    ] = None,
    drop_outliers: Annotated[
        bool, Option("--drop-outliers", help="from a table, by Isolation Forest")
    ] = False,
    balance: Annotated[
        bool, Option("--balance", help="a table's classes, by SMOTE and under-sampling")
    ] = False,
    select: Annotated[
        int | None, Option(min=1, metavar="N", help="keep a table's best N features, by ANOVA F")
    ] = None,
    max_size: Annotated[
        str | None, Option(metavar="1MB", help="of a table's model, once compiled")
    ] = None,
    search: Annotated[
        str | None, Option(metavar="grid|random", help="tune a table's models")
    ] = None,
    param: Annotated[Names, Option(metavar="NAME=A,B", help="search these values")] = None,
    trials: Annotated[
        int | None, Option(min=2, metavar="N", help="of each model in a random search [10]")
    ] = None,
    folds: Annotated[
        int | None, Option(min=2, max=20, metavar="N", help="in the search's cross-validation [3]")
    ] = None,
    budget: Annotated[
        str | None, Option(metavar="10min", help="start no trial after this long")
    ] = None,
    title: Annotated[
        str | None, Option(metavar="TEXT", help="the river or survey, to head the report")
    ] = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    as_json: Json = False,
    reading: ReadOptions = DEFAULTS,
) -> None:
    """Compare models on held-out rows, and keep the best as a run."""
    from tocsin.training.request import Request, parse_search
    from tocsin_edge.base import schema

    request = Request(
        files=files,
        reading=noting(reading),
        target=target,
        warn=warn,
        within=within,
        normal=normal,
        use=use or (),
        models=model or (),
        seed=seed,
        recipe=recipe,
        false_alarms=false_alarms,
        severities=severity or (),
        scheduler=scheduler,
        categorical=categorical or (),
        place=place or (),
        encode=encode,
        drop_outliers=drop_outliers,
        balance=balance,
        select=select,
        max_size=None if max_size is None else schema.parse_size(max_size),
        search=parse_search(search, param or (), budget, trials=trials, folds=folds),
        board=board,
        rain_forecast=rain_forecast,
        title=title,
    )
    with progress.on_terminal() as show:
        from tocsin.report.text import summarise
        from tocsin.training.train import train

        run, moved = train(request, output, show)
    text = f"{summarise(run)}\n{_wrote(output, moved)}"
    report(as_json, text, **schema.encode(run), moved_to=moved)


def budget(
    run: RunFolder,
    false_alarms: Annotated[
        float | None, Option(metavar="N", help="allow the warning this many a year")
    ] = None,
    reset: Annotated[bool, Option("--reset", help="go back to having no budget")] = False,
    output: Annotated[
        Path | None, Option("-o", "--output", help="write a new run, and leave RUN as it is")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show what each false-alarm budget gives, or set one, with no retraining."""
    from tocsin.report.text import summarise_budgets
    from tocsin.training.forecast.rebudget import load_warning, set_budget
    from tocsin_edge.base import schema

    if reset and false_alarms is not None:
        raise TocsinError("--reset takes the budget away; leave out either it or --false-alarms")
    if reset or false_alarms is not None:
        found, moved = set_budget(run, false_alarms, output or run)
        last = f"{_wrote(output or run, moved)}\nGateways get the change with the next bundle."
    elif output:
        raise TocsinError("-o writes a run with another budget; give --false-alarms N or --reset")
    else:
        found, moved = load_warning(run)[0], None
        last = f"To set one: tocsin budget {shlex.quote(str(run))} --false-alarms N"
    report(as_json, f"{summarise_budgets(found)}\n{last}", **schema.encode(found), moved_to=moved)


def _wrote(folder: Path, moved: Path | None) -> str:
    text = f"Wrote {folder}; see {folder / 'report.html'}"
    return f"{text}\nThe run that was there is now {moved}" if moved else text


@reads_records
def predict(
    run: RunFolder,
    files: Files,
    output: Annotated[
        Path, Option("-o", "--output", help="a .csv; for a survey, also .geojson or an .html map")
    ],
    keep: Annotated[Names, Option(metavar="COL", help="copy a survey's column")] = None,
    graded: Annotated[
        Path | None,
        Option(metavar="FILE", help="a survey's grades so far, to correct each place by"),
    ] = None,
    worst: Annotated[
        str | None, Option(metavar="GRADE", help="for a map, if the grades' names do not tell")
    ] = None,
    as_json: Json = False,
    reading: ReadOptions = DEFAULTS,
) -> None:
    """Score each row of a table, as a gateway would."""
    from tocsin import runs
    from tocsin.evaluation.predict import predict, predict_survey
    from tocsin.evaluation.surveys import survey_frame
    from tocsin.records.writing import refuse_overwriting, write_csv
    from tocsin.report.text import describe_gaps
    from tocsin_edge.grading.severity import severities
    from tocsin_edge.grading.writers import is_geographic, write_grades

    refuse_overwriting(output, [*files, *filter(None, [graded]), *runs.files(run)])
    gaps: dict[str, dict[str, int]] = {}
    if keep or graded or worst or is_geographic(output):
        survey = predict_survey(run, files, keep or (), graded, noting(reading), gaps.update)
        frame = survey_frame(survey)
        if is_geographic(output):
            write_grades(output, replace(survey, ranks=severities(survey.classes, worst)))
    else:
        with progress.on_terminal() as show:
            frame = predict(run, files, show, noting(reading), gaps.update)
    if not is_geographic(output):
        write_csv(output, frame)
    on = int(frame["alarm"].sum()) if "alarm" in frame and not keep else None
    text = f"Wrote {output}: {len(frame)} rows" + (
        "." if on is None else f", {on} with an alarm on."
    )
    text = "\n".join([text, *describe_gaps(gaps)])
    report(as_json, text, rows=len(frame), alarm_rows=on, **gaps)


@reads_records
def evaluate(
    run: RunFolder,
    files: Files,
    stress: Annotated[
        bool, Option("--stress", help="also with failing, noisy and stuck sensors, and in storms")
    ] = False,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE.html", help="write a report too")
    ] = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
    reading: ReadOptions = DEFAULTS,
) -> None:
    """Judge a run on a record whose answers are known."""
    with progress.on_terminal() as show:
        from tocsin import runs
        from tocsin.evaluation.evaluate import evaluate
        from tocsin.records.writing import refuse_overwriting
        from tocsin.report.page import render_report
        from tocsin.report.text import summarise_evaluation

        if output:
            refuse_overwriting(output, [*files, *runs.files(run)])
        found = evaluate(run, files, stress, show, noting(reading), scheduler)
        text = summarise_evaluation(found.run)
        if output:
            write_atomically(output, render_report(found).encode())
            text += f"\nWrote {output}"
    report(as_json, text, description=found.run.description, **asdict(found.run.metrics))


def paper(
    output: Annotated[Path, Option("-o", "--output", help="a new folder")] = Path("paper"),
    as_json: Json = False,
) -> None:
    """Rebuild the early-warning paper's tables and figures, with its numbers beside ours."""
    with progress.on_terminal() as show:
        from tocsin.papers.alsafasfeh2026 import replicate, summarise
        from tocsin.papers.output import PAGE

        found = replicate(output, show)
    report(as_json, f"{summarise(found)}\nWrote {output}; see {output / PAGE}", **found)


@reads_records
def damage_paper(
    files: Files,
    target: Annotated[str, Option(metavar="COL", help="the damage grade")],
    categorical: Categorical = None,
    model: Annotated[Names, Option(metavar="NAME", help="only these, of its twelve")] = None,
    rows: Annotated[
        int | None, Option(min=100, metavar="N", help="use a random sample, which is quicker")
    ] = None,
    output: Annotated[Path, Option("-o", "--output", help="a new folder")] = Path("damage-paper"),
    scheduler: Scheduler = None,
    seed: Seed = 0,
    as_json: Json = False,
    reading: ReadOptions = DEFAULTS,
) -> None:
    """Rebuild the damage paper's tables, with its numbers beside ours."""
    with progress.on_terminal() as show:
        from tocsin.papers.output import PAGE
        from tocsin.papers.panda2025 import replicate, summarise
        from tocsin.training.request import Request

        request = Request(
            files,
            target,
            reading=noting(reading),
            models=model or (),
            seed=seed,
            recipe="damage-paper",
            scheduler=scheduler,
            categorical=categorical or (),
        )
        found = replicate(request, rows, output, show)
    report(as_json, f"{summarise(found)}\nWrote {output}; see {output / PAGE}", **found)


COMMANDS = (train, budget, evaluate, predict, paper, damage_paper)
