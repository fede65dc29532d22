"""Under the user's own mpirun, the wrappers talk through the storage, but only when there is cause."""
import os
import signal
from pathlib import Path

import pytest
from harness import SANITIZERS, parent_of, start_in, wait_in, wait_until
from intruders import preload
from trial_files import only_trial, running_trial

pytestmark = pytest.mark.slow


def storage_calls():
    return Path("storage-calls").read_text().splitlines()


def calls_during_80_listings(ranks, env):
    """The lead lists the channel all the time, which serves as a clock. The steps are slow enough to look stuck."""
    job = start_in("wrapped", ranks, "for 9999; log a 1; flush; sleep 1.5; end", env=env)
    running_trial(rows=2)
    before = len(storage_calls())
    wait_until(lambda: sum(call.startswith("list") for call in storage_calls()[before:]) >= 80)
    calls = storage_calls()[before:]
    job.kill_all()
    return len(calls)


@pytest.mark.skipif(bool(SANITIZERS), reason="needs a build without sanitizers, which must be loaded first")
def test_a_healthy_job_s_load_on_the_storage_does_not_grow_with_its_ranks(workspace, monkeypatch):
    env, counts = preload("storage_log"), {}
    for ranks in 2, 16:
        (workspace / str(ranks)).mkdir()
        monkeypatch.chdir(workspace / str(ranks))
        counts[ranks] = calls_during_80_listings(ranks, env)
    assert counts[16] <= 1.5 * counts[2]


def test_one_rank_that_works_while_rank_0_waits_is_no_hang():
    script = "for 5; log a 1; sleep 0.3; barrier; end; @2 count 120; log b 1; sleep 0.05; end; barrier"
    wait_in("wrapped", start_in("wrapped", 3, script, "--hang-timeout", 2), 0)
    assert only_trial().record["status"] == "finished"


def test_a_wrapper_that_freezes_while_it_owes_no_heartbeat_is_named():
    job = start_in("wrapped", 3, "for 99999; log a 1; sleep 0.01; barrier; end", "--hang-timeout", 2)
    rank = running_trial(rows=200).pid(2)
    frozen = parent_of(rank), rank
    for pid in frozen:
        os.kill(pid, signal.SIGSTOP)
    failure = wait_until(lambda: only_trial().record["failure"])
    assert (failure["kind"], failure["rank"]) == ("hang", 2) and "rank 2: silent" in job.err
