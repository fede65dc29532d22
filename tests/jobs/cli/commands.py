"""Runs trainctl, also on a terminal, and makes small trials for it."""
import fcntl
import json
import os
import pty
import struct
import termios
import tty

from harness import TRAINCTL, Job, alone, run
from trial_files import all_trials


def ctl(*words, status=0, **options):
    return run(TRAINCTL, *words, status=status, **options)


def make(name, script, status=0, experiment="", **params):
    alone(script, status=status, env={"TRAIN_TRIAL": name, "TRAIN_EXPERIMENT": experiment,
                                      "TRAIN_SET": "\n".join(f"{k}={v}" for k, v in params.items())})
    return max(all_trials(), key=lambda trial: trial.record["created"])


def names(*flags):
    return [trial["name"] for trial in json.loads(ctl("ls", "--json", *flags).out)]


def on_terminal(columns, *words, env=None):
    """What it prints to a terminal of that width."""
    ours, theirs = pty.openpty()
    tty.setraw(theirs)
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    job = Job(TRAINCTL, *words, stdout=theirs, env={"TERM": "xterm", "LC_ALL": "C.UTF-8", "NO_COLOR": "", **(env or {})})
    os.close(theirs)
    printed = b""
    with open(ours, "rb", buffering=0) as screen:
        try:
            while more := screen.read(65536):
                printed += more
        except OSError:  # how a terminal says that its other end has closed
            pass
    job.wait()
    return printed.decode()
