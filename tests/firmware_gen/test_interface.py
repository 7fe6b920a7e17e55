import json
import pickle
import runpy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import polars as pl
import pytest
import skops.io
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import tocsin
from tests.support import needs, programs, zoo
from tests.support.commands import TOCSIN, refusal, run
from tests.support.commands import tocsin as command
from tocsin_edge.inference import predictors
from tocsin_firmware.toolchain import HOST, shared_library

HOSTILE = [
    '*/ #error "x" /*',
    '"""); import os #',
    "a\\",
    "??/",
    "new\nline",
    "水位\u2028",
    "{0}{{x}}%s",
]


def test_every_form_of_rows_gives_the_same_answer():
    model, rows = zoo.compiled("xgb"), zoo.INPUTS["gappy"]
    wanted = model.predict_proba(rows)
    assert (wanted.shape, wanted.dtype) == ((zoo.ROWS, 2), np.float32)
    unaligned = np.frombuffer(b"\0" + rows.tobytes(), offset=1).reshape(rows.shape)
    with_none = np.where(np.isnan(rows), None, rows).tolist()
    forms = [
        rows.astype(np.float32),
        rows.astype(">f8"),
        np.asfortranarray(rows),
        unaligned,
        with_none,
    ]
    forms += [
        np.repeat(rows, 2, axis=1)[:, ::2],
        pickle.loads(pickle.dumps(rows.astype(np.float32))),
    ]
    for form in [*forms, zoo.pd.DataFrame(rows), pl.DataFrame(rows), np.ma.masked_invalid(rows)]:
        np.testing.assert_array_equal(model.predict_proba(form), wanted)
    for one in (rows[3], rows[3:4], rows[3].tolist()):
        np.testing.assert_array_equal(model.predict_proba(one), wanted[3:4])
    assert model.predict_proba(rows[:0]).shape == (0, 2)
    with ThreadPoolExecutor(4) as pool:
        assert all((found == wanted).all() for found in pool.map(model.predict_proba, [rows] * 16))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(rows), wanted)


def test_a_frames_columns_are_matched_by_name_and_its_text_by_category():
    model, (fitted, frame) = zoo.compiled("one-hot-linear"), zoo.fitted("one-hot-linear")
    frame = frame.head(50).assign(soil=["new", *frame["soil"][1:50]])
    shuffled = frame.iloc[:, ::-1].assign(extra=1)
    for table in (shuffled, pl.read_csv(shuffled.to_csv(index=False).encode())):
        np.testing.assert_allclose(
            model.predict_proba(table), fitted.predict_proba(frame), atol=1e-5
        )
    assert model.features == list(frame)
    with pytest.raises(tocsin.TocsinError, match="the column 'level' is missing"):
        model.predict(frame.drop(columns="level"))
    with pytest.raises(tocsin.TocsinError, match="'soil' must hold text"):
        model.predict(frame.assign(soil=3))


@pytest.mark.parametrize("name", ["quantiles-xgb", "targets-forest"])
def test_several_outputs_are_a_vector_when_saved_and_in_each_of_a_gateways_engines(name):
    fitted, rows = zoo.fitted(name)
    zoo.compiled(name).save("model.npz")
    model, wanted = tocsin.CompiledModel.load("model.npz"), fitted.predict(rows)
    assert (model.classes, model.outputs) == (None, wanted.shape[1])
    for form in (rows, rows.tolist()):
        assert model.predict(form).shape == wanted.shape
        np.testing.assert_allclose(model.predict(form), wanted, atol=model.evidence.tolerance)
    library = predictors.open_library(shared_library(model.files("c")["model.c"], HOST))
    for engine in (
        predictors.native_engine(library, 5, model.outputs),
        predictors.python_engine(model.files("python")["model.py"], model.outputs),
        predictors.onnx_engine(model.files("onnx")["model.onnx"]),
    ):
        assert list(engine(rows[7].tolist())) == model.predict(rows[7])[0].tolist()


def test_a_saved_model_has_the_oldest_format_that_holds_it():
    newer = ["targets-linear", "threshold-tuned", "sparse-xgb", "log-linear", "naive-bayes"]
    for name in ["linear", *newer]:
        (model := zoo.compiled(name)).save("model.npz")
        assert json.loads(np.load("model.npz")["index"].tobytes())["format"] == 1 + (name in newer)
        rows, loaded = zoo.fitted(name)[1], tocsin.CompiledModel.load("model.npz")
        np.testing.assert_array_equal(loaded.predict(rows), model.predict(rows))


@pytest.mark.filterwarnings("ignore")
def test_an_absent_cell_is_missing_to_xgboost_and_zero_to_the_others():
    for name, differs in (("sparse-xgb", True), ("sparse-lgb", False)):
        model, (fitted, rows) = zoo.compiled(name), zoo.fitted(name)
        assert (fitted.predict(rows) != fitted.predict(rows.toarray())).any() == differs
        for form in (rows, rows.tocsc(), rows.toarray()):
            wanted = fitted.predict_proba(form)
            np.testing.assert_allclose(model.predict_proba(form), wanted, atol=1e-5)
        assert model.predict(rows[3]) == fitted.predict(rows[3:4])
        assert model.predict(rows[:0]).shape == (0,)
    with pytest.raises(tocsin.TocsinError, match="compile the model with a sparse sample"):
        zoo.compiled("xgb").predict(rows)


def test_a_decision_threshold_travels_with_every_export():
    model, wanted = zoo.compiled("threshold-on-ties"), {"index": 0, "probability": 0.9}
    assert (model.predict_proba(zoo.INPUTS["plain"])[:, 0] == np.float32(0.9)).any()
    for target in ("c", "python", "go"):
        model.export(target, ".")
    assert runpy.run_path("model.py")["THRESHOLD"] == wanted
    assert json.loads(Path("model.json").read_text())["threshold"] == wanted
    assert "_INDEX 0\n#define MODEL_THRESHOLD ((float)0.9)" in Path("model.h").read_text()


def test_wrong_calls_say_what_is_wrong():
    regressor, classifier = zoo.compiled("linear"), zoo.compiled("logistic")
    assert regressor.classes is None
    assert regressor.predict(zoo.INPUTS["plain"]).shape == (zoo.ROWS,)
    assert np.isnan(classifier.predict_proba([np.nan] * 5)).all()
    for call, message in [
        (lambda: regressor.predict_proba(np.ones((1, 5))), "call predict"),
        (lambda: regressor.predict(np.ones((1, 4))), "must have 5 values"),
        (lambda: regressor.predict(np.ones((1, 1, 5))), "must have 5 values"),
        (lambda: regressor.predict([["a"] * 5]), "must hold numbers"),
        (lambda: classifier.predict([[1] * 5, [np.nan] * 5]), "row 1 has no class"),
        (lambda: classifier.export("pyton", "."), "did you mean 'python'"),
        (lambda: classifier.export("c", ".", name="../x"), "must be a letter"),
        (lambda: classifier.export("c", ".", optimize="fast"), "choose from speed, size"),
    ]:
        with pytest.raises(tocsin.TocsinError, match=message):
            call()


def test_names_and_categories_travel_with_every_export_as_text():
    frame = zoo.pd.DataFrame({HOSTILE[0]: HOSTILE * 9, HOSTILE[1]: HOSTILE[::-1] * 9})
    fitted = make_pipeline(OneHotEncoder(), RandomForestClassifier(3)).fit(frame, HOSTILE * 9)
    model = tocsin.compile(fitted, sample=frame)
    wanted = {
        "features": HOSTILE[:2],
        "classes": sorted(HOSTILE),
        "categories": dict.fromkeys(HOSTILE[:2], sorted(HOSTILE)),
    }
    for target in ("c", "python", "onnx", "go"):
        model.export(target, ".")
    module, graph = runpy.run_path("model.py"), onnx.load("model.onnx")
    onnx.checker.check_model(graph, full_check=True)
    assert {key: module[key.upper()] for key in wanted} == wanted
    assert {entry.key: json.loads(entry.value) for entry in graph.metadata_props} == wanted
    assert json.loads(Path("model.json").read_text()) == wanted
    main = """#include <stdio.h>\n#include "model.h"
        const char *f[] = MODEL_FEATURES, *c[] = MODEL_CLASSES, *k[] = MODEL_CATEGORIES_1;
        int main(void) { for (int i = 0; i < 7; i++) printf("%s|%s|%s|", f[i % 2], c[i], k[i]); }"""
    run(
        needs.program("gcc"),
        "-std=c99",
        "-Wall",
        "-Werror",
        programs.write("main.c", main),
        "model.c",
    )
    assert run("./a.out") == "".join(
        f"{HOSTILE[i % 2]}|{text}|{text}|" for i, text in enumerate(sorted(HOSTILE))
    )


def test_size_is_smaller_and_python_imports_only_the_standard_library():
    model = zoo.compiled("xgb")
    assert len(model.files("c", optimize="size")["model.c"]) < len(model.files("c")["model.c"])
    model.export("python", ".")
    script = "import model; print(model.predict_proba([2, 1013, 0, float('nan'), 0])[0])"
    found = float(run(needs.program("python3"), "-S", "-c", script))
    assert found == pytest.approx(model.predict_proba([2, 1013, 0, np.nan, 0])[0, 0], abs=1e-6)


def saved(name, file):
    fitted, sample = zoo.fitted(name)
    if file.endswith(".skops"):
        skops.io.dump(fitted, file)
    else:
        getattr(fitted, "booster_", fitted).save_model(file)
    return fitted, sample


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("xgb-stopped", "m.json"),
        ("xgb-classes", "m.ubj"),
        ("quantiles-xgb", "m.json"),
        ("xgb-categories", "m.json"),
        ("xgb-codes", "m.json"),
        ("lgb-zero-missing", "m.txt"),
        ("lgb-categories", "m.txt"),
        ("forest", "m.skops"),
        ("stacking", "m.skops"),
        ("histogram", "m.skops"),
        ("scaled-lgb", "m.skops"),
        ("threshold-tuned", "m.skops"),
        ("target-logged", "m.skops"),
    ],
)
@pytest.mark.parametrize("with_sample", [True, False])
def test_model_files(name, file, with_sample):
    fitted, sample = saved(name, file)
    model = tocsin.compile(file, sample=sample if with_sample else None)
    method = "predict_proba" if model.classes else "predict"
    got, wanted = getattr(model, method)(sample), getattr(fitted, method)(sample)
    np.testing.assert_allclose(got, wanted, rtol=0, atol=model.evidence.tolerance)


@pytest.mark.parametrize(
    ("name", "file"), [("target-encoded", "m.skops"), ("lgb-categories", "m.txt")]
)
def test_the_command_compiles_a_file_with_a_table_for_its_sample(name, file):
    fitted, sample = saved(name, file)
    sample.assign(label="x").iloc[:, ::-1].to_csv("rows.csv", index=False)
    command(
        "compile", file, "--sample", "rows.csv", "--target", "python", "--name", "weir", "-o", "out"
    )
    module, row = runpy.run_path("out/weir.py"), sample.iloc[1].to_dict()
    row["soil"] = module["CATEGORIES"]["soil"].index(row["soil"])
    found = module["predict_proba"]([row[name] for name in module["FEATURES"]])
    np.testing.assert_allclose(found, fitted.predict_proba(sample[1:2])[0], atol=1e-5)


class Planted:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def test_a_pickle_loads_only_when_asked_for():
    Path("model.json").write_bytes(pickle.dumps(Planted()))
    assert "--allow-pickle" in refusal(*TOCSIN, "compile", "model.json", "-o", "out")
    assert not Path("ran").exists()
    Path("model.pkl").write_bytes(pickle.dumps(zoo.fitted("linear")[0]))
    command("compile", "model.pkl", "--allow-pickle", "-o", "out")
    assert "model_predict(" in Path("out/model.h").read_text()


def test_files_that_are_no_supported_model():
    skops.io.dump(
        make_pipeline(FunctionTransformer(json.dumps), LinearRegression()), "function.skops"
    )
    saved("lgb", "whole.txt")
    Path("cut.txt").write_text(Path("whole.txt").read_text()[:900])
    Path("other.json").write_text('{"a": 1}')
    Path("empty").touch()
    for file, message in [
        ("function.skops", "it holds json.dumps"),
        ("cut.txt", "cut short"),
        ("other.json", "cannot be loaded"),
        ("empty", "it is no XGBoost"),
    ]:
        with pytest.raises(tocsin.CompileError, match=f"{file}: .*{message}"):
            tocsin.compile(file)
