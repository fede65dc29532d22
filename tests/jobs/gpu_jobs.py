"""Builds and runs tests/gpu/gpu_job.c: on the mock driver or, with TEST_REAL_GPU as `make test-gpu` sets it, on the real one."""
import functools
import json
import os
import re
import shutil
import tempfile
from pathlib import Path

from harness import BUILD, SANITIZERS, SOURCE, TRAINRUN, run, tool

IS_REAL = bool(os.environ.get("TEST_REAL_GPU"))
COMPILER = re.search(r"^CMAKE_C_COMPILER:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M)[1]


def toolkit():
    if not IS_REAL:
        return tool("cuda", "nvcc").parents[1] / "targets" / f"{os.uname().machine}-linux"
    nvcc = shutil.which("nvcc")
    return Path(os.environ.get("CUDA_HOME") or (Path(nvcc).resolve().parents[1] if nvcc else "/usr/local/cuda"))


@functools.cache
def programs():
    """The folder that has them."""
    folder = Path(tempfile.mkdtemp(prefix="gpu-", dir=Path.cwd().parent))
    flags = ["-O2", "-g", "-Wall", "-Wextra", "-Werror", "-pthread", "-isystem", toolkit() / "include",
             *[f"-fsanitize={SANITIZERS}"] * bool(SANITIZERS)]
    if not IS_REAL:
        run(COMPILER, *flags, "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", SOURCE / "tests/gpu/mock_cuda.c",
            "-o", folder / "libcuda.so.1")
    run(COMPILER, *flags, "-I", SOURCE / "include", SOURCE / "tests/gpu/gpu_job.c", "-L", BUILD / "lib", "-ltrain", "-L", folder,
        "-l:libcuda.so.1", f"-Wl,-rpath,{BUILD}/lib:{folder}", "-o", folder / "gpu_job")
    return folder


def environment():
    return {} if IS_REAL else {"CUDA_VISIBLE_DEVICES": "0,1", "LD_LIBRARY_PATH": BUILD / "tests/nvml"}


def gpu_count():
    return int(run(programs() / "gpu_job", "count", env=environment()).out)


def run_on_gpu(ranks, *flags, env=None, **params):
    """Gives all that the ranks printed, as a list for each key."""
    given = [word for name, value in params.items() for word in ("--set", f"{name}={json.dumps(value)}")]
    job = run(TRAINRUN, "-n", ranks, *flags, *given, programs() / "gpu_job", env={**environment(), **(env or {})}, timeout=200)
    printed = {}
    for line in (json.loads(line) for line in job.out.splitlines() if line.startswith("{")):
        for key, value in line.items():
            printed.setdefault(key, []).append(value)
    return printed
