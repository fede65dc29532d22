"""Runs shell commands inside a private Slurm."""
import os
import shlex
from pathlib import Path

from harness import SCRIPT, TRAINRUN, WITH_MPICH, lines_of, run, slurm

SRUN = "srun --mpi=pmi2" if WITH_MPICH else "srun --mpi=pmix"

UNTIL = ('await() { for _ in $(seq 900); do eval "$1" && return; sleep 0.1; done; '
         'echo "timed out: $1"; cat slurm-*.out; exit 1; }\n')


def in_slurm(text, env=None, hosts=2, **options):
    return run(*slurm(hosts), "bash", "-ec", UNTIL + text, timeout=200, **options,
               env={"PATH": f"{TRAINRUN.parent}:{os.environ['PATH']}", **(env or {})})


def script(text):
    return shlex.join([str(SCRIPT), *lines_of(text)])


def executable(name, text):
    Path(name).write_text("#!/bin/bash\n" + text + "\n")
    Path(name).chmod(0o755)
