"""Starts real jobs. Scripts are in the language that tests/README.md describes."""
import contextlib
import functools
import json
import os
import re
import select
import shutil
import signal
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TEST_BUILD_DIR", SOURCE / "build"))
TOOLS = Path(os.environ.get("TEST_TOOLS_DIR", Path.home() / ".cache/libtrain-tools"))
TRAINRUN = BUILD / "bin/trainrun"
TRAINCTL = BUILD / "bin/trainctl"
SCRIPT = BUILD / "tests/script"
FAULTY = BUILD / "tests/script_with_faults"
EXAMPLE = BUILD / "bin/fashion_mnist"
FAKECLUSTER = SOURCE / "tests/tools/fakecluster"
FAKESLURM = SOURCE / "tests/tools/fakeslurm"
_CACHE = (BUILD / "CMakeCache.txt").read_text()
MPI_SUFFIX = re.search(r"^MPI_C_COMPILER:\w+=.*?(\.mpich|\.openmpi)?$", _CACHE, re.M)[1] or ""
MPIRUN = "mpirun" + MPI_SUFFIX
WITH_MPICH = "mpich" in re.search(r"^MPI_C_LIB_NAMES:\w+=(.*)", _CACHE, re.M)[1]
SANITIZERS = re.search(r"^TRAIN_SANITIZE:\w+=(.*)", _CACHE, re.M)[1]
PATIENCE = 3 if SANITIZERS else 1  # stretches every wait for a job
MEAN, SUM, MIN, MAX, LAST = range(5)

# Looking for devices is a large part of a short job.
NO_DEVICES = {"HWLOC_COMPONENTS": "-pci,-linuxio", "HWLOC_PLUGINS_BLACKLIST": "hwloc_gl,hwloc_opencl,hwloc_pci,hwloc_xml_libxml"}
# Open MPI loads these parts, and our jobs need none. Where a sanitizer watches each dlopen, they are a fifth of a short job.
FEWER_COMPONENTS = {f"OMPI_MCA_{framework}": f"^{components}" for framework, components in {
    "coll": "adapt,han,monitoring,sm,sync", "errmgr": "default_tool", "mpool": "hugepage", "op": "avx",
    "osc": "monitoring,pt2pt,rdma,sm,ucx", "pmix": "flux", "rcache": "grdma", "reachable": "netlink",
    "schizo": "flux,jsm", "shmem": "posix,sysv", "state": "novm,tool"}.items()}
VARIANT_SETTINGS = NO_DEVICES if WITH_MPICH else FEWER_COMPONENTS if SANITIZERS else {}  # for every test
MPIRUN_SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": "slot:oversubscribe",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_pml": "ob1",
    **NO_DEVICES,
}

# Remedies for `need`.
TEST_PACKAGES = "run scripts/install-packages test"
CI_PACKAGES = "run scripts/install-packages ci"
AS_ROOT = "run sudo make test"
MORE_CORES = "use a larger machine"

_jobs = []


def need(available, what, remedy):
    """Skips the test, visibly, unless outside tools are required, as they are in CI."""
    if not available:
        (pytest.fail if os.environ.get("TEST_REQUIRE_TOOLS") else pytest.skip)(f"needs {what}: {remedy}")


def tool(environment, program):
    path = TOOLS / environment / "bin" / program
    need(path.exists(), f"{environment} from conda-forge", "run tests/tools/install-outside-tools")
    return path


@functools.lru_cache(maxsize=None)
def _can_simulate_hosts():
    return subprocess.run([FAKECLUSTER, "1", "true"], capture_output=True).returncode == 0


def cluster(hosts):
    need(_can_simulate_hosts(), "namespaces, to simulate hosts", f"{AS_ROOT}, in a privileged container if in one")
    return [FAKECLUSTER, hosts]


def slurm(hosts):
    cluster(hosts)
    need(shutil.which("slurmctld"), "Slurm", CI_PACKAGES)
    need(os.geteuid() == 0, "root", AS_ROOT)
    return [FAKESLURM, hosts]


def wait_until(condition, timeout=30):
    deadline = time.monotonic() + PATIENCE * timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


class Job:
    """A command that runs in the background. A marker in the environment identifies all that it starts."""

    def __init__(self, *command, env=None, stdin=subprocess.DEVNULL, cwd=None, stdout=None, stderr=None):
        self.marker = f"TEST_JOB_MARKER={uuid.uuid4().hex}"
        self._out, self._err = tempfile.TemporaryFile("ab+"), tempfile.TemporaryFile("ab+")
        environment = {**os.environ, **dict([self.marker.split("=")]), **(env or {})}
        self._began_ns = time.monotonic_ns()
        self.process = subprocess.Popen(
            [word if isinstance(word, bytes) else str(word) for word in command],
            env={name: str(value) for name, value in environment.items()},
            cwd=cwd, stdin=stdin, stdout=stdout or self._out, stderr=stderr or self._err, start_new_session=True)
        _jobs.append(self)

    @staticmethod
    def _text(file):
        return os.pread(file.fileno(), 1 << 28, 0).decode(errors="surrogateescape")

    out = property(lambda self: self._text(self._out))
    err = property(lambda self: self._text(self._err))

    def wait(self, status=0, timeout=60):
        if not _ends_within(self.process, PATIENCE * timeout):
            pytest.fail(f"the job hung\n{self.out[-3000:]}{self.err[-3000:]}")
        self.elapsed_ns = time.monotonic_ns() - self._began_ns
        self.status = self.process.returncode
        assert status is None or self.status == status, self.out[-3000:] + self.err[-6000:]
        return self

    def signal(self, number):
        self.process.send_signal(number)

    def processes(self):
        return _processes_of([self])

    def kill_all(self):
        _kill_all([self])

    def objects(self):
        """What each rank's "describe" printed, in the launcher's order."""
        lines = [json.loads(line) for line in self.out.splitlines() if line.startswith("{")]
        return sorted(lines, key=lambda line: line["launched"])


def _ends_within(process, seconds):
    """Popen.wait polls when it has a timeout, and so sees an end up to 50 ms late."""
    if process.poll() is None:
        ended, poller = os.pidfd_open(process.pid), select.poll()
        poller.register(ended, select.POLLIN)
        poller.poll(seconds * 1000)
        os.close(ended)
    return process.poll() is not None


def _processes_of(jobs):
    markers, found = {job.marker.encode() for job in jobs}, []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/environ", "rb", buffering=0) as file:
            if markers.intersection(re.findall(rb"TEST_JOB_MARKER=\w+", file.read())):
                found.append(int(pid))
    return found


def _kill_all(jobs):
    while jobs and (processes := _processes_of(jobs)):
        for pid in processes:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    for job in jobs:
        job.process.wait()


def end_leftover_jobs():
    _kill_all(_jobs)
    _jobs.clear()


def run(*command, status=0, timeout=60, **options):
    return Job(*command, **options).wait(status, timeout)


def lines_of(script):
    return [line.strip() for line in script.split(";") if line.strip()]


def start(ranks, script, *flags, program=SCRIPT, on=(), **options):
    return Job(*on, TRAINRUN, "-n", ranks, *flags, program, *lines_of(script), **options)


def trainrun(ranks, script, *flags, status=0, **options):
    return start(ranks, script, *flags, **options).wait(status)


def start_mpirun(ranks, script, *before, env=None, program=SCRIPT, **options):
    return Job(MPIRUN, "-n", ranks, *before, program, *lines_of(script), **options,
               env={**MPIRUN_SETTINGS, "OMPI_MCA_orte_tmpdir_base": tempfile.mkdtemp(dir=Path.cwd().parent), **(env or {})})


def wait_for_mpirun(job, status):
    """MPICH's mpiexec mixes the statuses of the ranks that it kills into its own."""
    if not (WITH_MPICH and status):
        return job.wait(status)
    assert job.wait(None).status != 0 or status == 75
    return job


def mpirun(ranks, script, *before, status=0, **options):
    return wait_for_mpirun(start_mpirun(ranks, script, *before, **options), status)


def start_in(way, ranks, script, *flags, **options):
    """Under trainrun, under mpirun with wrappers or without, or alone. Only the first two take flags."""
    if way == "trainrun":
        return start(ranks, script, *flags, **options)
    if way == "alone":
        return Job(SCRIPT, *lines_of(script), **options)
    return start_mpirun(ranks, script, *([TRAINRUN, *flags] if way == "wrapped" else []), **options)


def wait_in(way, job, status):
    return wait_for_mpirun(job, status) if way in ("wrapped", "mpirun") else job.wait(status)


def snapshot_directories(local_storage="/dev/shm", of="."):
    """Those of the trials below a directory."""
    found = []
    for directory in Path(local_storage).glob(f"libtrain-{os.geteuid()}-*"):
        with contextlib.suppress(OSError):
            if (directory / "trial").readlink().is_relative_to(Path(of).resolve()):
                found.append(directory)
    return found


def process_stat(pid):
    """The fields of /proc/PID/stat after the name: the state, the parent..."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def parent_of(pid):
    return int(process_stat(pid)[1])


def alone(script, program=SCRIPT, **options):
    return run(program, *lines_of(script), **options)


def escape(name):
    """Makes any text one word of a script."""
    data = name if isinstance(name, bytes) else name.encode()
    return "".join(f"%{byte:02x}" for byte in data)
