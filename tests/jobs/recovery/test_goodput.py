"""Where a trial's time went, and the interval between checkpoints that follows from it."""
import json
import re
import time

import pytest
from harness import TRAINCTL, run, start, trainrun, wait_until
from trial_files import only_trial, running_trial

pytestmark = [pytest.mark.slow, pytest.mark.about("memory")]


def goodput_that_adds_up():
    record = only_trial().record
    assert sum(record["goodput"].values()) == pytest.approx(record["ended"] - record["attempts"][0]["started"], abs=0.05)
    return record["goodput"]


def test_each_kind_of_time_is_at_least_what_the_program_spent_on_it():
    """As they add up to the whole, that leaves little room for any to be too large."""
    script = "context; sleep 0.5; for 12; log a 1; sleep 0.1; #3 save; first #9 @1 sleep 999; barrier; end"
    job = trainrun(2, script, "--hang-timeout", 2, "--max-restarts", 1)
    goodput = goodput_that_adds_up()
    assert goodput["starting"] >= 1 and goodput["training"] >= 1.19 and goodput["lost"] >= 0.48 and goodput["down"] >= 2
    assert goodput["saving"] > 0
    line = re.search(r"\d+% of [\d.]+s was training; starting [\d.]+s, (saving [\d.]+s, )?lost [\d.]+s, down [\d.]+s", job.err)[0]
    assert line in run(TRAINCTL, "show").out and json.loads(run(TRAINCTL, "show", "--json").out)["goodput"] == goodput


def test_the_programs_own_writing_counts_as_saving():
    trainrun(2, "for 3; log a 1; sleep 0.02; save_if_due 1 0.3; end", "--checkpoint-every", "1ms")
    assert goodput_that_adds_up()["saving"] >= 0.9


def test_a_job_that_is_killed_whole_is_accounted_for_from_its_rows():
    script = "for 20; log a 1; sleep 0.1; #3 save; first #15 await never; end"
    job = start(2, script)
    running_trial(rows=15)
    job.kill_all()
    time.sleep(0.5)
    trainrun(2, script, "--resume")
    goodput = goodput_that_adds_up()
    assert goodput["training"] >= 1.99 and goodput["lost"] >= 0.95 and goodput["down"] >= 0.5


def test_the_time_after_a_trial_has_finished_is_not_counted():
    trainrun(1, "for 2; log a 1; save; end")
    time.sleep(0.5)
    trainrun(1, "for 4; log a 1; save; end", "--resume")
    record = only_trial().record
    assert sum(record["goodput"].values()) == pytest.approx(sum(a["ended"] - a["started"] for a in record["attempts"]), abs=0.05)


def test_an_automatic_interval_measures_a_save_and_shortens_after_a_failure():
    """A save of 0.2 s is worth it every 90 s if a job lives for hours, and every second or two if it dies in five."""
    script = "for 100000; log a 1; sleep 0.01; save_if_due 1 0.2; first #400 @1 crash; end"
    start(2, script, "--checkpoint-every", "Auto", "--max-restarts", 1)
    trial = running_trial()
    wait_until(lambda: len(trial.checkpoints) >= 3)
    first, second = trial.record["attempts"]
    assert first["times"]["saves"] == 1 and second["settings"]["checkpoint_every"] == "auto"


def test_an_automatic_interval_counts_the_cost_of_a_save_that_fails():
    trainrun(2, "for 40; log a 1; sleep 0.1; save_if_due 0 0.2; end", "--checkpoint-every", "auto")
    assert only_trial().record["failed_checkpoints"] == 1
