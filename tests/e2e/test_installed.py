"""What a new user does: install into an empty environment, and run the demo in an empty folder."""

import shutil
import venv
from pathlib import Path

from tests.support import needs
from tests.support.commands import run


def check_demo(tocsin, folder):
    folder.mkdir()
    shown = run(tocsin, "demo", cwd=folder)
    for expected in (
        "RAISED   flood",
        "RAISED   earthquake",
        "RAISED   high-water",
        "RAISED   upstream",
        "native engine",
    ):
        assert expected in shown
    assert "macro" in (folder / "tocsin-demo/run/report.html").read_text().lower()


def installed():
    packages = next(Path("env/lib").glob("*/site-packages"))
    files = (path for path in packages.glob("tocsin*/**/*") if path.is_file())
    return {p: p.read_bytes() for p in files if p.suffix != ".pyc" and "dist-info" not in str(p)}


def test_the_demo_runs_from_a_wheel_and_git_installs_the_same_files():
    git, source = needs.program("git"), Path("source").absolute()
    shutil.copytree(
        needs.ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "tocsin-demo")
    )
    run(git, "init", cwd=source)
    run(git, "add", ".", cwd=source)
    run(
        git,
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.org",
        "commit",
        "-m",
        "All",
        cwd=source,
    )
    venv.create("env", with_pip=True)
    pip, tocsin = Path("env/bin/pip").absolute(), Path("env/bin/tocsin").absolute()

    run(pip, "wheel", "--no-deps", "--wheel-dir", "dist", source)
    run(pip, "install", "--no-compile", *Path("dist").glob("tocsin-*-py3-none-any.whl"))
    check_demo(tocsin, Path("after-wheel"))

    from_wheel = installed()
    run(pip, "uninstall", "--yes", "tocsin")
    run(pip, "install", f"git+{source.as_uri()}")
    assert installed() == from_wheel
    assert "demo" in run(tocsin, "--help")
    shutil.rmtree("env")  # over a gigabyte
