"""The commands that pip installs. Each becomes the program of its name that came with the package."""
import os
import signal
import sys
from pathlib import Path


def _become(name: str) -> None:
    # Python ignores these, and the program and its ranks would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    program = str(Path(__file__).parent / "bin" / name)
    os.execv(program, [program, *sys.argv[1:]])


def trainrun() -> None:
    _become("trainrun")


def trainctl() -> None:
    _become("trainctl")
