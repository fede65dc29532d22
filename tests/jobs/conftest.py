"""Every test runs in a directory of its own, with none of the caller's settings."""
import os

import pytest

pytest.register_assert_rewrite("harness", "trial_files")
import harness  # noqa: E402


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith(("TRAIN_", "SLURM_", "DLWS_", "DLTS_", "CUDA_", "OMP_")):
            monkeypatch.delenv(name)
    yield tmp_path
    harness.end_leftover_jobs()


def pytest_sessionfinish(session):
    """A file with a skipped test shows as skipped in ctest."""
    harness.end_leftover_jobs()
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.exitstatus == 0 and reporter.stats.get("skipped"):
        session.exitstatus = 77
