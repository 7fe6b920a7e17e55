"""Every kind of model, on every target, against the library that trained it."""

import re
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

from tests.support import needs, programs, zoo
from tests.support.commands import run
from tocsin_firmware import ir, toolchain
from tocsin_firmware.backends.c.forest import MAX_GROWTH, choose_layout, plain_size
from tocsin_firmware.options import Options
from tocsin_firmware.targets import TARGETS

EDGES = [
    np.nan,
    np.inf,
    -np.inf,
    0.0,
    -0.0,
    1e-45,
    -1e-45,
    1e-39,
    1e-35,
    -1e-35,
    -999.0,
    -1.0,
    -0.5,
    2.5,
]
HUGE = [3.4028235e38, -3.4028235e38, 1e30]  # on which a linear model's own arithmetic overflows
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-ffp-contract=off"]
LAYOUTS = [
    "xgb-many",
    "xgb-stumps",
    "forest-calm",
    "forest-many",
    "forest-regressor",
    "lgb-categories",
]
LAYOUTS += [
    "adaboost",
    "tree",
    "adaboost-text",
    "adaboost-regressor",
    "stacking-trees",
    "one-hot-strict",
    "mlp",
    "isotonic-calibration",
]


def as_library_table(model, sample, rows, strict):
    """Written apart from the compiler's own: a float32 stands for its shortest decimal."""
    if getattr(sample, "dtype", None) == np.float32:
        return rows.copy()
    numbers = np.array([[float(str(value)) for value in row] for row in rows])
    if isinstance(sample, np.ndarray):
        return numbers
    frame = zoo.pd.DataFrame(numbers, columns=sample.columns)
    texts = dict(enumerate(model.categories["soil"]))
    soil = [np.nan if code != code else texts.get(code, "unheard of") for code in frame["soil"]]
    frame["soil"] = zoo.pd.Series(soil, dtype=sample["soil"].astype("str").dtype)
    for name in sample.select_dtypes("category"):
        known = list(sample[name].cat.categories)
        values = [v if name == "soil" or v != v else int(v) for v in frame[name]]
        if strict and any(v == v and v not in known for v in values):
            # XGBoost means to reject these, but takes most for the next category in order.
            raise ValueError("an unseen category")
        frame[name] = zoo.pd.Categorical(
            values, known + sorted({v for v in values if v == v} - set(known))
        )
    return frame


def library_answers(model, fitted, sample, rows):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            table = as_library_table(model, sample, rows, isinstance(fitted, xgboost.XGBModel))
            if isinstance(fitted, xgboost.Booster):
                return softmax(fitted.predict(xgboost.DMatrix(table), output_margin=True), axis=1)
            if model.evidence.labels_only:
                return 1.0 * (fitted.predict(table)[:, None] == fitted.classes_)
            found = getattr(fitted, "predict_proba", fitted.predict)(table).reshape(len(rows), -1)
            return np.hstack([1 - found, found]) if found.shape[1] < model.ir.outputs else found
    except ValueError:
        if len(rows) == 1:
            return np.full((1, model.ir.outputs), np.nan)
        return np.vstack([library_answers(model, fitted, sample, row[None]) for row in rows])


def assert_agrees(model, got, wanted):
    if model.evidence.labels_only:
        got = np.where(np.isnan(got), got, np.eye(got.shape[1])[got.argmax(axis=1)])
    largest = 1 if model.classes else np.nanmax(np.abs(np.vstack([wanted, model.evidence.answers])))
    np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-5 * largest)


def hard_rows(name, model, sample):
    """Rows that reach some split, with a few inputs moved to other thresholds or to odd values."""
    known = model.evidence.rows
    odd = EDGES + HUGE * (
        not re.search("linear|logistic|mlp|voting|stacking|sigmoid-calibration", name)
    )

    def value(at):
        if model.features[at] in ("soil", "zone") and hasattr(sample, "iloc"):
            return st.sampled_from(
                [np.nan, -1.0, 0.0, 1.0, 2.0, 3.0, 4.0, 7.0, 21.0, 999.0, 1000.0]
            )
        on_edge = st.sampled_from(np.unique(known[:, at]).tolist())
        reading = st.integers(-200, 200).map(
            lambda tenths: round(np.nanmedian(known[:, at])) + tenths / 10
        )
        return st.sampled_from(odd) | on_edge | reading

    changes = st.one_of([st.tuples(st.just(at), value(at)) for at in range(len(model.features))])

    def build(start, moved):
        row = known[start].copy()
        for at, new in moved:
            row[at] = new
        return row

    row = st.builds(
        build, st.integers(0, len(known) - 1), st.lists(changes, min_size=1, max_size=3)
    )
    return st.lists(row, min_size=12, max_size=12).map(np.array)


@pytest.mark.parametrize("name", zoo.ZOO)
def test_seeded_hard_inputs(name):
    (fitted, sample), model = zoo.fitted(name), zoo.compiled(name)
    runners = [lambda rows: model._outputs(rows)] + [
        TARGETS[target].load(model.files(target), model.ir, Options())
        for target in ("python", "onnx", "readable-python")
    ]

    @settings(max_examples=8)
    @given(hard_rows(name, model, sample))
    def check(rows):
        wanted = library_answers(model, fitted, sample, rows)
        for runner in runners:
            assert_agrees(model, runner(rows), wanted)

    check()
    if hasattr(fitted, "classes_"):
        assert model.classes == fitted.classes_.tolist()
        assert (model.predict(sample) == fitted.predict(sample)).all()


@pytest.mark.parametrize(
    ("build", "program"),
    [
        (programs.micropython, "micropython"),
        (programs.readable_c, "gcc"),
        (programs.javascript, "node"),
        (programs.go, "go"),
        (programs.rust, "rustc"),
        (programs.java, "javac"),
        (programs.csharp, "mcs"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_languages(build, program, monkeypatch):
    program, models = needs.program(program), list(map(zoo.compiled, zoo.ZOO))
    for name, target in TARGETS.items():  # the real toolchain is the check here
        monkeypatch.setitem(TARGETS, name, replace(target, max_rows=8))
    for model, got in zip(models, programs.answers(models, *build(models, program)), strict=True):
        assert_agrees(model, got, programs.rows_of(model).answers)


def c_sources(names):
    models = list(map(zoo.compiled, names))
    for n, model in enumerate(models):
        for file, content in TARGETS["c"].write(model.ir, Options(f"m{n}")).items():
            Path(file).write_bytes(content)
    return models, [
        programs.write("main.c", programs.c_main(models)),
        *(f"m{n}.c" for n in range(len(models))),
    ]


def assert_same_bits(models, *command):
    for model, got in zip(models, programs.answers(models, *command), strict=True):
        np.testing.assert_array_equal(got, model._outputs(programs.rows_of(model).rows))


def test_c_is_clean_and_all_models_link_into_one_program():
    models, sources = c_sources(zoo.ZOO)
    sanitisers = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
    run(needs.program("gcc"), "-std=c99", *STRICT, *sanitisers, *sources, "-o", "main")
    assert_same_bits(models, "./main")


@pytest.mark.parametrize(
    "flags",
    [
        "gcc -std=c99 -O2",
        "gcc -std=c99 -O3 -march=native",
        "gcc -std=c99 -Os -DTOCSIN_PORTABLE",
        "g++ -std=c++11 -O2",
    ],
)
def test_c_gives_the_same_bits_however_it_is_built(flags):
    (compiler, *rest), (models, sources) = flags.split(), c_sources(LAYOUTS)
    run(needs.program(compiler), *rest, *STRICT, *sources, "-o", "main")
    assert_same_bits(models, "./main")


def test_c_needs_no_library_and_has_no_mutable_state():
    _, sources = c_sources(LAYOUTS)
    run(needs.program("gcc"), "-std=c99", "-O2", "-c", *sources[1:])
    symbols = run(needs.program("nm"), *Path().glob("*.o"))
    assert set(re.findall(r"^.{16} (\w) ", symbols, re.MULTILINE)) <= set("Ttr")


@pytest.mark.parametrize(
    ("architecture", "qemu"),
    [
        ("aarch64", "qemu-aarch64-static"),
        ("armv7", "qemu-arm-static -cpu cortex-a7"),
        ("armv6", "qemu-arm-static -cpu arm1176"),
    ],
)
def test_arm_gives_the_same_bits(architecture, qemu):
    """With a bundle's flags, in a static program, since Debian's Python cannot run on ARMv6."""
    (emulator, *cpu), (models, sources) = qemu.split(), c_sources(needs.cycles(LAYOUTS, zoo.ZOO))
    emulator = needs.program(emulator)
    static = [flag.replace("-gnu", "-musl") for flag in toolchain.TARGETS[architecture]]
    flags = [flag for flag in toolchain.FLAGS if flag != "-ffreestanding"]
    toolchain.zig_cc(needs.ROOT / ".cache/zig", *static, *flags, *STRICT, *sources, "-o", "main")
    assert_same_bits(models, emulator, *cpu, "./main")


@pytest.mark.parametrize("target", ["c", "python"])
@pytest.mark.parametrize("name", LAYOUTS)
def test_no_optimisation_changes_an_answer(name, target):
    model, every = zoo.compiled(name), Options().optimisations
    rows, found = model.evidence.thinned(1500).rows, []
    for chosen in [
        every,
        frozenset(),
        *(every - {one} for one in every),
        *(frozenset({one}) for one in every),
    ]:
        options = Options(optimisations=chosen)
        found.append(
            TARGETS[target].load(TARGETS[target].write(model.ir, options), model.ir, options)(rows)
        )
        np.testing.assert_array_equal(found[-1], found[0])


def test_those_models_use_every_optimisation_and_stay_small():
    tables = set()
    for model in map(zoo.compiled, LAYOUTS):
        for forest in ir.every_stage(Options().rewrite(model.ir).stages):
            if isinstance(forest, ir.Forest):
                layout = choose_layout(forest, forest.feature.max() + 1, Options())
                assert layout.size <= MAX_GROWTH * plain_size(forest)
                tables |= {name.rstrip("0123456789_") for name in layout.tables}
    assert tables >= {"masks", "rows", "onward", "roots", "leaves", "sets", "steps", "boxes"}
    for target in ("c", "python"):
        for one in Options().optimisations - {"branches" if target == "python" else ""}:
            without = Options(optimisations=Options().optimisations - {one})
            write = TARGETS[target].write
            assert any(
                write(m.ir, without) != write(m.ir, Options()) for m in map(zoo.compiled, LAYOUTS)
            ), one
