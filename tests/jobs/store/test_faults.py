"""Every allocation and file operation fails in turn, and the power is cut before each."""
import re

import pytest
from fault_sweep import RESUME, lose_unsynced, sweep
from harness import alone
from trial_files import only_trial

pytestmark = [pytest.mark.long, pytest.mark.about("memory")]

STEPS = 6
LOOP = f"for {STEPS}; log loss step; #1 histogram h 0 9; #1 text t hi; #4 event e 1 77; save_every 2; status; end"
WORK = f"param double lr; describe_metric loss u 1 d; {LOOP}"
TRACED = "profile -; for 2; begin a; barrier; close; log loss step; end; export"


def check_nothing_is_lost_in_silence(one, ranks=1, script=WORK):
    assert one.job.status in (0, 1) and (one.job.status == 0 or "no context" in one.job.out), one.job.status
    one.check_no_leak()
    if not list(one.storage.glob("*/*/trial.json")):
        assert one.job.status == 1 and "libtrain" in one.job.err
        return
    one.ctl("show")
    trial = only_trial(one.storage)
    if one.job.status == 0 and script == WORK:
        rows = [row for row in trial.lines() if "loss" in row] if (trial.path / "result.json").exists() else []
        assert all(row["loss"] == row["step"] for row in rows)
        values = sum(row.get("spread", {}).get("loss", {}).get("ranks", ranks) for row in rows)
        assert values == ranks * STEPS or "libtrain" in one.job.err
    one.resume(script)
    one.ctl("verify")
    assert trial.record["status"] == "finished" and not list(trial.path.glob("damaged*"))


@pytest.mark.parametrize("mode", ["once", "always"])
@pytest.mark.parametrize("what", ["alloc", "json", "file"])
def test_a_new_trial(what, mode):
    sweep(1, WORK, {"FAULT_ON": what, "FAULT_MODE": mode}, check_nothing_is_lost_in_silence, main=True)


@pytest.mark.parametrize("mode", ["once", "always"])
@pytest.mark.parametrize("what", ["alloc", "json", "file"])
def test_a_resume(what, mode):
    alone(WORK.replace("save_every", "#5 flush; #5 raise 9; save_every"), env=RESUME, status=-9)

    def check(one):
        check_nothing_is_lost_in_silence(one)
        assert only_trial(one.storage).curve("loss")[:4] == [(step, step) for step in range(4)]

    sweep(1, WORK, {"FAULT_ON": what, "FAULT_MODE": mode}, check, seed="train_results")


@pytest.mark.parametrize("mode", ["once", "always"])
@pytest.mark.parametrize("what", ["alloc", "json", "file"])
@pytest.mark.parametrize("rank", [0, 1])
def test_one_rank_of_two(rank, what, mode):
    sweep(2, WORK, {"FAULT_ON": what, "FAULT_MODE": mode, "FAULT_RANK": rank},
          lambda one: check_nothing_is_lost_in_silence(one, 2), main=rank == 1)


@pytest.mark.parametrize("mode", ["once", "always"])
@pytest.mark.parametrize("what", ["alloc", "json", "file"])
def test_a_trace(what, mode):
    sweep(1, TRACED, {"FAULT_ON": what, "FAULT_MODE": mode},
          lambda one: check_nothing_is_lost_in_silence(one, script=TRACED))


@pytest.mark.parametrize("loss", ["cut", "zeros", "names"])
def test_a_power_cut_keeps_every_committed_checkpoint_and_its_rows(loss):
    def check(one):
        lose_unsynced(one, loss)
        committed = one.job.out.count("status 0 0") // 2 * 2
        start = int(re.search(r"start (\d+)", one.resume("load; " + WORK).out)[1])
        assert start >= committed
        only_trial(one.storage).check_whole("loss", [(step, step) for step in range(STEPS)])
        one.ctl("verify")

    sweep(1, WORK, {"FAULT_ON": "file", "FAULT_MODE": "power"}, check)
