"""Searches and stress grids: on local cores, interrupted, and on a real Dask cluster."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.commands import eventually
from tests.support.surveys import request, survey, trained
from tocsin import parallel
from tocsin.evaluation.evaluate import evaluate
from tocsin.progress import silent
from tocsin.report.text import summarise
from tocsin.training.request import Search, parse_search
from tocsin.training.tabular import search as searching
from tocsin.training.tabular.dataset import read_dataset
from tocsin.training.tabular.preprocessing import Steps
from tocsin.training.train import start_job
from tocsin_edge.base.errors import TocsinError

DEPTHS = Search(folds=2, space={"max_depth": [1, 4, 2, None]})


def search(plan, models=("tree",), progress=silent, journal="journal.json", seed=0):
    job = start_job(request(survey(300, seed)), Path("run"), silent)
    rows = read_dataset(job, Steps("label"))[2]
    return searching.search(rows, models, plan, Path(journal), progress)


def test_an_interrupted_search_goes_on_where_it_stopped(monkeypatch):
    def interrupt(_, share):
        if share == 0.5:
            raise KeyboardInterrupt

    whole = search(DEPTHS, journal="whole.json")
    losses = [trial.loss for trial in whole.trials]
    assert len(set(losses)) == 4
    assert losses == sorted(losses)
    with pytest.raises(KeyboardInterrupt):
        search(DEPTHS, progress=interrupt)
    tried, real = [], searching._try
    monkeypatch.setattr(searching, "_try", lambda *given: tried.append(given) or real(*given))
    resumed = search(DEPTHS)
    assert (len(tried), resumed) == (2, replace(whole, resumed=2))
    assert search(DEPTHS, seed=1).resumed == 0  # other rows


def test_a_budget_stops_the_search_and_the_models_take_turns():
    plan, models = Search("random", trials=3, folds=2, budget=0), ["tree", "logistic"]
    assert len(search(plan, models).trials) == 1
    assert {trial.model for trial in search(plan, models).trials} == {*models}
    assert len(search(replace(plan, budget=600), models).trials) == 6


def test_a_search_never_sees_the_rows_that_judge_it(monkeypatch):
    sizes, real = [], searching._try
    monkeypatch.setattr(searching, "_try", lambda s, t: sizes.append(len(s.rows)) or real(s, t))
    run = trained(survey(300), models=["tree"], encode="label", search=replace(DEPTHS, budget=0))
    assert sizes == [240]
    assert sum(each.rows for each in run.metrics.held_out.classes) == 60
    assert "ran out of time after 1 of 4 trials" in summarise(run)
    assert "max_depth=1" in Path("run/report.html").read_text()
    assert Path("run.search.json").exists()


def test_options_become_a_plan():
    assert parse_search(None, [], None, trials=None, folds=None) is None
    assert parse_search(None, [], "2min") == Search("random", budget=120)
    plan = parse_search(None, ["max_features = sqrt, 0.5, 3, None"], None, folds=4)
    assert plan == Search("grid", folds=4, space={"max_features": ["sqrt", 0.5, 3, None]})


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: parse_search("bayes", [], None), "grid or random"),
        (lambda: parse_search("grid", ["depth"], None), "like max_depth=4,8"),
        (lambda: parse_search("grid", [], None, trials=5), "leave out --trials"),
        (lambda: request(survey(), search=DEPTHS), "name it with --model"),
        (lambda: search(Search(space={"max_dept": [1]})), "did you mean 'max_depth'"),
        (lambda: search(Search(space={"max_depth": [-1]})), "max_depth=-1 cannot be fitted"),
        (lambda: search(DEPTHS, journal="survey.csv"), "not a search's journal"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(TocsinError, match=message):
        mistake()


@pytest.fixture
def dask():
    """Starts `dask ARGUMENTS` on loopback."""
    needs.module("distributed")
    started = []

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1"]
        quiet = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        started.append(subprocess.Popen([*command, *quiet], stderr=subprocess.DEVNULL))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def test_a_cluster_gives_the_same_results(dask, monkeypatch):
    file = Path("scheduler.json")
    scheduler = dask("scheduler", "--port", "0", "--scheduler-file", file)
    address = json.loads(eventually(lambda: file.exists() and file.read_text()))["address"]
    with monkeypatch.context() as patch:
        patch.setattr(parallel, "_TIMEOUT_S", 1)
        with pytest.raises(TocsinError, match="has no workers"), parallel.on_cluster(address):
            pass
    for _ in range(2):
        dask("worker", address, "--nthreads", "1", "--no-nanny")
    options = {"models": ["tree"], "encode": "label", "search": DEPTHS}

    def figures(scheduler):
        run = trained(survey(300), **options, scheduler=scheduler)
        Path("run.search.json").unlink()
        stressed = evaluate(Path("run"), [Path("survey.csv")], stress=True, scheduler=scheduler)
        return run.metrics, stressed.run.metrics.stress, Path("run/model.npz").read_bytes()

    def done_by_each():
        return client.run(lambda dask_worker: dask_worker.state.executed_count).values()

    monkeypatch.setattr("tocsin.training.tabular.dataset._WORTH_PROCESSES", 0)
    local = figures(None)
    with needs.module("distributed").Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=60)
        assert figures(address) == local
        assert min(done_by_each()) > 0
        assert sum(done_by_each()) == 4 + 5 + 5 + 6 + 50  # trials, fits, and both stress grids
    scheduler.kill()
    scheduler.wait()
    monkeypatch.setattr(parallel, "_TIMEOUT_S", 0.3)
    with (
        pytest.raises(TocsinError, match="no Dask scheduler answers"),
        parallel.on_cluster(address),
    ):
        pass
