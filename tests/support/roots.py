"""A minimal Debian system to run commands in."""

from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support import needs
from tests.support.commands import run


@contextmanager
def clean_root(release):
    """Gives the command that enters it. What is written there goes when the block ends."""
    lower, root = needs.debian_root(release), Path("root").absolute()
    for folder in ("root", "scratch"):
        Path(folder).mkdir()
    with ExitStack() as stack:
        for target, *how in (
            ("scratch", "-t", "tmpfs", "tmpfs"),
            (
                root,
                "-t",
                "overlay",
                "overlay",
                "-o",
                f"lowerdir={lower},upperdir=scratch/up,workdir=scratch/work",
            ),
            (root / "proc", "-t", "proc", "proc"),
            (root / "dev/pts", "--bind", "/dev/pts"),
        ):
            run("mount", *how, target)
            stack.callback(run, "umount", "--lazy", target)
            for folder in ("scratch/up", "scratch/work"):
                Path(folder).mkdir(exist_ok=True)
        yield ["env", "-i", "PATH=/usr/sbin:/usr/bin", needs.program("chroot"), root]
