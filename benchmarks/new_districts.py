"""./run bench new_districts: grades Gorkha districts that training never saw, with none of their
grades and then with the first 50, 200 and 1,000 of each.

A run is trained on 4,000 buildings of the other districts. The first grades are of buildings drawn
at random, or taken ward by ward as a survey would. The same 1,000 other buildings of each district
are scored throughout.
"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import accuracy_score, f1_score, recall_score

from benchmarks.damage import split
from tocsin.evaluation.predict import predict_survey
from tocsin.records.options import ReadOptions
from tocsin.training.request import Request
from tocsin.training.train import train

PLACES = DISTRICT, WARD, _ = [f"geo_level_{level}_id" for level in (1, 2, 3)]
TARGET = "damage_grade"
TRAINING_ROWS, SCORED, FIRST = 4000, 1000, (50, 200, 1000)


def trained(folder: Path, name: str, rows: pl.DataFrame) -> Path:
    rows.write_csv(path := folder / "rows.csv")
    places = [each for each in PLACES if each in rows]
    reading = ReadOptions(id="building_id")
    request = Request([path], TARGET, reading=reading, categorical=places, models=["lightgbm"])
    train(request, folder / name)
    return folder / name


def score(title: str, run: Path, rows: pl.DataFrame, first: pl.DataFrame | None = None) -> None:
    survey_path, first_path = run.with_name("survey.csv"), run.with_name("first.csv")
    rows.drop(TARGET).write_csv(survey_path)
    if first is not None:
        first.write_csv(first_path)
    survey = predict_survey(run, [survey_path], graded=None if first is None else first_path)
    show(title, rows, [int(survey.grade_of(each)) for each in survey.buildings])


def show(title: str, rows: pl.DataFrame, y_pred: list[int]) -> None:
    y_true = rows[TARGET].to_list()
    macro_f1, accuracy = f1_score(y_true, y_pred, average="macro"), accuracy_score(y_true, y_pred)
    destroyed = recall_score(y_true, y_pred, labels=[3], average="macro")
    print(f"| {title} | {macro_f1:.3f} | {accuracy:.3f} | {destroyed:.0%} |", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        split(folder := Path(name))
        every = pl.read_csv(folder / "train.csv").sample(fraction=1.0, shuffle=True, seed=0)
        is_new = (pl.col(DISTRICT) % 3 == 0) & (pl.len().over(DISTRICT) >= SCORED + max(FIRST))
        old, new = every.filter(~is_new).head(TRAINING_ROWS), every.filter(is_new)
        place = pl.int_range(pl.len()).over(DISTRICT)
        scored, rest = new.filter(place < SCORED), new.filter(place >= SCORED)
        wards = np.random.default_rng(0).permutation(int(every[WARD].to_numpy().max()) + 1)
        by_ward = rest[np.argsort(wards[rest[WARD].to_numpy()], kind="stable")]
        print(f"{scored[DISTRICT].n_unique()} new districts\n")
        print("| | Macro-F1 | Accuracy | Destroyed, and called so |\n|---|--:|--:|--:|")
        show("Always the commonest grade", scored, [old[TARGET].mode()[0]] * len(scored))
        score("Trained without places", trained(folder, "plain", old.drop(PLACES)), scored)
        score("No grades yet", run := trained(folder, "run", old), scored)
        for count in FIRST:
            first = rest.filter(place < count)
            score(f"`--graded`, {count:,} at random", run, scored, first)
            score(f"`--graded`, {count:,} ward by ward", run, scored, by_ward.filter(place < count))
            again = trained(folder, f"again-{count}", pl.concat([old, first]))
            score(f"Trained again, with {count:,} at random", again, scored)


if __name__ == "__main__":
    main()
