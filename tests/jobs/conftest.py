"""Every test runs in a directory of its own, with none of the caller's settings."""
import os
import shutil
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "trial_files", "fault_sweep", "labels")
import harness  # noqa: E402
import labels  # noqa: E402

pytest_plugins = ["labels"]


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith(("TRAIN_", "SLURM_", "DLWS_", "DLTS_", "CUDA_", "OMP_")):
            monkeypatch.delenv(name)
    for name, value in harness.VARIANT_SETTINGS.items():
        monkeypatch.setenv(name, value)
    yield tmp_path
    harness.end_leftover_jobs()
    for directory in harness.snapshot_directories(of=tmp_path):
        shutil.rmtree(directory, ignore_errors=True)


@pytest.fixture
def memory_limit():
    """Gives a function from bytes to a command prefix, which runs in a new cgroup below our own."""
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    old = "memory" in groups
    group = Path("/sys/fs/cgroup" + ("/memory" + groups["memory"] if old else groups[""]), f"libtrain-test-{os.getpid()}")

    def prefix(size):
        try:
            group.mkdir()
            (group / ("memory.limit_in_bytes" if old else "memory.max")).write_text(str(size))
        except OSError:
            pytest.skip("needs the right to make a memory cgroup: run as root, with /sys/fs/cgroup writable")
        return ["sh", "-c", f'echo $$ >{group}/cgroup.procs && exec "$@"', "sh"]

    yield prefix
    harness.end_leftover_jobs()
    if group.exists():
        harness.wait_until(lambda: not (group / "cgroup.procs").read_text())
        group.rmdir()


def pytest_sessionfinish(session):
    """Tells scripts/run-ctest what each skipped test needs, and ctest if no test ran."""
    harness.end_leftover_jobs()
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped", [])
    with open(os.environ.get("TEST_SKIP_LOG", os.devnull), "a") as log:
        for report in skipped:
            _, _, reason = report.longrepr
            print(reason.partition("needs ")[2] or reason, file=log, flush=True)
    if session.exitstatus == 0 and skipped and len(skipped) == session.testscollected:
        session.exitstatus = labels.ALL_SKIPPED
