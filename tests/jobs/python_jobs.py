"""Starts Python programs that use the build's `libtrain` package."""
import json
import sys
import textwrap
from pathlib import Path

import pytest
from harness import BUILD, SANITIZERS, TEST_PACKAGES, TRAINRUN, WITH_MPICH, Job, cluster, need

PRELUDE = '''\
import json, os, signal, sys, time
import libtrain
def show(**values):
    os.write(1, json.dumps(values).encode() + b"\\n")
def refusal(call, *arguments, **keywords):
    try:
        call(*arguments, **keywords)
    except Exception as error:
        return f"{getattr(error, 'status', type(error).__name__)}: {error}"
'''


def environment():
    is_built = (BUILD / "python/libtrain/_native.abi3.so").exists()
    if not is_built and (SANITIZERS or WITH_MPICH):
        pytest.skip("needs the Python package, which this variant does not build")
    need(is_built, "a build with Python's headers", TEST_PACKAGES)
    return {"PYTHONPATH": BUILD / "python", "PYTHONDONTWRITEBYTECODE": 1, "GLOO_SOCKET_IFNAME": "lo"}


def loopback_only():
    """For torch, whose ranks open sockets."""
    cluster(1)
    return ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def write_program(source, name="program.py"):
    Path(name).write_text(PRELUDE + textwrap.dedent(source))
    return name


def start_python(source, ranks=None, *flags, python=sys.executable, on=(), env=None):
    """Alone, unless it is given ranks."""
    launcher = [TRAINRUN, "-n", ranks, *flags] if ranks else []
    return Job(*on, *launcher, python, write_program(source), env={**environment(), **(env or {})})


def run_python(source, ranks=None, *flags, status=0, **options):
    return start_python(source, ranks, *flags, **options).wait(status, timeout=120)


def shown(job):
    """What the program gave to `show`, in order of any `rank`."""
    lines = [json.loads(line) for line in job.out.splitlines() if line.startswith("{")]
    return sorted(lines, key=lambda line: line.get("rank", 0))
