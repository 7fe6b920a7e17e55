"""Flash and instructions on Cortex-M0 and M4F, beside emlearn and m2cgen.

    python -m benchmarks.microcontrollers [MODEL...]

Everything is built by one compiler at -Os, and linked with the arithmetic that it calls. Unicorn
runs each image on later rows that no compiler saw, and counts instructions. Both figures are
counts, so they do not depend on this machine.
"""

import hashlib
import io
import os
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import emlearn
import m2cgen
import numpy as np
import unicorn
import ziglang
from elftools.elf.elffile import ELFFile
from sklearn.ensemble import RandomForestClassifier
from unicorn import arm_const

import tocsin
from benchmarks import models
from benchmarks.models import Case
from tocsin_firmware.node.boards import CORTEX_M0, CORTEX_M4F
from tocsin_firmware.node.images import Image

CACHE = Path(__file__).parents[1] / ".cache" / "benchmarks"
CORES = {"M0": CORTEX_M0, "M4F": CORTEX_M4F}
MODELS = ("forest-world", "forest-sieve", "xgb-world", "xgb-sieve-rise", "xgb-yellow")
ROWS = 200
_RAM, _INPUT, _OUTPUT, _STACK, _END = (
    0x20000000 + at for at in (0, 0x8000, 0x9000, 0xFF000, 0xFFF00)
)
_SCRIPT = """SECTIONS { .text 0 : { *(.text*) *(.rodata*) } .data 0x20000000 : AT(SIZEOF(.text))
    { *(.data*) } .bss : { *(.bss*) } /DISCARD/ : { *(.ARM.ex*) } }"""
# Declarations alone: the compiler's own library has the functions.
_HEADERS = {
    "math.h": 'double exp(double); float expf(float), logf(float);\n#define NAN __builtin_nanf("")',
    "string.h": "void *memcpy(void *, const void *, __SIZE_TYPE__);",
    "stdlib.h": "#include <stddef.h>",
    "stdio.h": "extern void *stderr; int fprintf(void *, const char *, ...);",
}

np.seterr(all="ignore")  # importing emlearn makes numpy raise
sys.setrecursionlimit(100_000)  # m2cgen recurses once for each tree


@dataclass(frozen=True)
class Entrant:
    source: str
    call: str
    input: str = "float"
    output: str = "float"


@dataclass(frozen=True)
class Result:
    flash: int
    instructions: float
    worst_error: float


def entrants(case: Case) -> dict[str, Entrant]:
    compiled, fitted = tocsin.compile(case.fitted, case.train), case.fitted
    call = f"model_predict{'_proba' * bool(compiled.classes)}(x, p)"
    found = {
        f"tocsin {goal}": Entrant(compiled.files("c", optimize=goal)["model.c"].decode(), call)
        for goal in ("size", "mcu")
    }
    call = "score(x, p)" if compiled.classes else "*p = score(x)"
    source = m2cgen.export_to_c(fitted)
    if "exp(" in source and "<math.h>" not in source:  # its softmax forgets the header
        source = f"#include <math.h>\n{source}"
    found["m2cgen"] = Entrant(source, call, "double", "double")
    if isinstance(fitted, RandomForestClassifier):
        shape = f"x, {case.test.shape[1]}, p, {len(fitted.classes_)}"
        inline = emlearn.convert(fitted, method="inline", dtype="float").save(name="model")
        found["emlearn inline"] = Entrant(inline, f"model_predict_proba({shape})")
        loadable = emlearn.convert(fitted, method="loadable").save(name="model")
        call = f"eml_trees_predict_proba(&model, {shape})"
        found["emlearn loadable (int16)"] = Entrant(loadable, call, "short")
    return found


def build(entrant: Entrant, core: str) -> bytes:
    run = f"void run({entrant.input} *x, {entrant.output} *p) {{ {entrant.call}; }}"
    files = _HEADERS | {"model.c": f"{entrant.source}\n{run}\n", "image.ld": _SCRIPT}
    folder = CACHE / hashlib.sha256(repr((files, core)).encode()).hexdigest()[:16]
    if not (folder / "built").exists():
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(text)
        command = [Path(ziglang.__file__).with_name("zig"), "cc", *CORES[core], "-Os", "-g0", "-w"]
        command += [
            "-ffunction-sections",
            "-fdata-sections",
            "-Wl,--gc-sections,-e,run",
            "-T",
            "image.ld",
        ]
        command += ["-fomit-frame-pointer", "-fno-unwind-tables", "-fbracket-depth=10000"]
        command += ["-I.", f"-I{emlearn.includedir}", "model.c", "-o", "draft"]
        caches = dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), str(CACHE / "zig"))
        subprocess.run(command, cwd=folder, check=True, env=os.environ | caches)
        (folder / "draft").rename(folder / "built")
    return (folder / "built").read_bytes()


def measure(entrant: Entrant, core: str, case: Case) -> Result:
    elf, rows = build(entrant, core), case.test[:: len(case.test) // ROWS]
    wanted = getattr(case.fitted, "predict_proba", case.fitted.predict)(rows).reshape(len(rows), -1)
    machine = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB | unicorn.UC_MODE_MCLASS)
    machine.ctl_set_cpu_model(getattr(arm_const, f"UC_CPU_ARM_CORTEX_{core[:2]}"))
    machine.mem_map(0, 1 << 24)
    machine.mem_map(_RAM, 1 << 20)
    image = ELFFile(io.BytesIO(elf))
    for segment in image.iter_segments("PT_LOAD"):
        machine.mem_write(segment["p_vaddr"], segment.data())
    blocks = Counter[tuple[int, int]]()

    def enter(_machine: object, start: int, size: int, _: object) -> None:
        blocks[start, size] += 1

    machine.hook_add(unicorn.UC_HOOK_BLOCK, enter)
    kinds = {"float": np.float32, "double": np.float64, "short": np.int16}
    answers = np.zeros(wanted.shape, kinds[entrant.output])
    for row, answer in zip(rows, answers, strict=True):
        machine.mem_write(_INPUT, row.astype(kinds[entrant.input]).tobytes())
        for name, value in {"R0": _INPUT, "R1": _OUTPUT, "SP": _STACK, "LR": _END | 1}.items():
            machine.reg_write(getattr(arm_const, f"UC_ARM_REG_{name}"), value)
        machine.emu_start(image["e_entry"] | 1, _END)
        answer[:] = np.frombuffer(machine.mem_read(_OUTPUT, answer.nbytes), answer.dtype)
    error = np.abs(answers - wanted).max() / np.abs(wanted).max()
    executed = sum(times * _count(machine.mem_read(*block)) for block, times in blocks.items())
    return Result(len(Image.of(elf).flash), executed / len(rows), float(error))


def _count(code: bytearray) -> int:
    """A Thumb instruction takes four bytes if its top five bits are 11101 or more, and else two."""
    count = at = 0
    while at < len(code):
        count, at = count + 1, at + (4 if code[at + 1] >= 0xE8 else 2)
    return count


def main(names: list[str]) -> None:
    print(
        "| Model | Code | M0 flash | M4F flash | M0 instructions | M4F instructions | Worst error |"
    )
    print("|---|---|--:|--:|--:|--:|--:|")
    for name in names:
        case, results = models.load(name), {}
        for title, entrant in entrants(case).items():
            m0, m4 = results[title] = [measure(entrant, core, case) for core in CORES]
            counts = (m0.flash, m4.flash, m0.instructions, m4.instructions)
            error = max(m0.worst_error, m4.worst_error)
            print(
                f"| {name} | {title} |",
                *(f"{n:,.0f} |" for n in counts),
                f"{error:.0e} |",
                flush=True,
            )
        peers = [result for title, result in results.items() if not title.startswith("tocsin")]
        floats = [results[title] for title in ("m2cgen", "emlearn inline") if title in results]
        ratios = [
            *(results["tocsin size"][at].flash / min(r[at].flash for r in floats) for at in (0, 1)),
            *(
                results["tocsin mcu"][at].instructions / min(r[at].instructions for r in peers)
                for at in (0, 1)
            ),
        ]
        print(f"| {name} | Tocsin over the best peer |", *(f"{r:.2f} |" for r in ratios), "|")


if __name__ == "__main__":
    main(sys.argv[1:] or list(MODELS))
