"""Long tests of recovery, on simulated hosts."""
import os
import random
import time

import pytest
from harness import SCRIPT, TRAINRUN, lines_of, wait_until
from mishaps import Cluster, await_progress, failures, finish_like_an_untouched_trial, start_transformer, stop
from trial_files import all_trials, only_trial

pytestmark = [pytest.mark.long, pytest.mark.plain]

KINDS = {"kill": "signal", "hang": "hang", "lose": "host"}


def test_kills_hangs_and_lost_hosts_change_nothing_and_the_time_adds_up():
    chance = random.Random(int(os.environ.get("TEST_SEED", 1)))
    mishaps = chance.sample([*KINDS] * 2, 6) + chance.choices([*KINDS], k=int(os.environ.get("TEST_SOAK", 0)))
    spares = len(mishaps)
    hosts = Cluster(3 + spares)
    job = start_transformer(hosts, "--host", f"node[1-{2 + spares}]", "--spare-hosts", spares,
                            "--hang-timeout", 3, "--max-restarts", 999)
    (trial,) = wait_until(all_trials)
    began, expected = time.monotonic(), []
    for number, mishap in enumerate(mishaps, 1):
        await_progress(trial, number)
        time.sleep(chance.uniform(0, 1))
        rank = chance.choice(trial.record["ranks"])
        expected.append((KINDS[mishap], rank["host"]))
        if mishap == "lose":
            hosts.lose(rank["host"])
        else:
            hosts.order(f"kill -{'KILL' if mishap == 'kill' else 'STOP'} {rank['pid']}")
    await_progress(trial, len(mishaps) + 1)
    assert failures(trial) == expected
    stop(job)
    wall_s, goodput = time.monotonic() - began, trial.record["goodput"]
    print(wall_s, goodput)
    assert sum(goodput.values()) == pytest.approx(wall_s, rel=0.02) and min(goodput.values()) > 0
    finish_like_an_untouched_trial(trial, 2)


def test_with_no_timeout_a_host_that_freezes_during_a_long_pause_is_replaced():
    hosts = Cluster(4)
    script = "for 9; log a step; save_every 2; first #4 await never; barrier; end"
    job = hosts.start(TRAINRUN, "--host", "node[1-3]", "--spare-hosts", 1, SCRIPT, *lines_of(script))
    wait_until(lambda: "no rank has advanced" in job.err)
    hosts.freeze("node2")
    job.wait(timeout=90)
    assert failures(only_trial()) == [("host", "node2")]
