"""Random faults of every kind on four simulated hosts. TEST_SOAK adds that many to the one of each kind."""
import collections
import os
import random
import time

import pytest
from harness import wait_until
from mishaps import Cluster, finish_like_an_untouched_trial, start_transformer, stop
from snapshot_jobs import starts
from trial_files import all_trials

pytestmark = [pytest.mark.long, pytest.mark.plain]

HOSTS = [f"node{number}" for number in range(1, 5)]


def kill_rank(hosts, chance, rank):
    hosts.order(f"kill -KILL {rank['pid']}")


def kill_wrapper(hosts, chance, rank):
    hosts.order(f"kill -KILL $(cut -d' ' -f4 /proc/{rank['pid']}/stat)")


def hang(hosts, chance, rank):
    hosts.order(f"kill -STOP {rank['pid']}")


def lose_host(hosts, chance, rank):
    hosts.lose(rank["host"])


def lose_rank_0_s_host(hosts, chance, rank):
    hosts.lose(HOSTS[0])


def lose_host_and_partner(hosts, chance, rank):
    hosts.lose(rank["host"], HOSTS[(rank["rank"] + 1) % len(HOSTS)])


def flip_bits(hosts, chance, rank):
    """In all of a rank's own files, and half the time in the copies of them too, with no time to write them anew."""
    files = f"/run/fakecluster/*/shm/libtrain*/{chance.choice(['snapshot_', ''])}*/state-0000{rank['rank']}-*"
    flip = ("import sys, mmap\nfor name in sys.argv[1:]:\n with open(name, 'r+b') as file:\n"
            f"  data = mmap.mmap(file.fileno(), 0); data[int({chance.random()} * len(data))] ^= {1 << chance.randrange(8)}")
    hosts.order(f'kill -STOP {rank["pid"]}; sleep 0.1; python3 -c "{flip}" {files}; kill -KILL {rank["pid"]}')


FAULTS = [kill_rank, kill_wrapper, hang, lose_host, lose_rank_0_s_host, lose_host_and_partner, flip_bits]


def await_steps(trial, earlier_attempts):
    """Until a later attempt has written some rows."""
    wait_until(lambda: any("first_step" in attempt for attempt in trial.record["attempts"][earlier_attempts:][-1:]), timeout=120)
    size = (trial.path / "result.json").stat().st_size
    wait_until(lambda: (trial.path / "result.json").stat().st_size > size + 4000, timeout=120)


def test_random_faults_change_nothing_and_leave_nothing():
    chance = random.Random(int(os.environ.get("TEST_SEED", 1)))
    faults = chance.sample(FAULTS, len(FAULTS)) + chance.choices(FAULTS, k=int(os.environ.get("TEST_SOAK", 0)))
    hosts = Cluster(5)
    job = start_transformer(hosts, "--host", "node[1-4]", "--hang-timeout", 3, "--max-restarts", 999,
                            "--snapshot-every", "1steps", checkpoint_every="500steps")
    (trial,) = wait_until(all_trials)
    attempts = 0
    for fault in faults:
        await_steps(trial, attempts)
        time.sleep(chance.uniform(0, 0.2))
        attempts = len(trial.record["attempts"])
        fault(hosts, chance, chance.choice(trial.record["ranks"]))
        if chance.random() < 0.5:
            wait_until(lambda: len(trial.record["attempts"]) > attempts, timeout=120)
        hosts.revive(*HOSTS)
    await_steps(trial, attempts)
    stop(job)
    origins = collections.Counter(origin for _, origin in starts(trial))
    print(f"{len(faults)} faults, {len(trial.curve('train/loss'))} steps; started from {dict(origins)}")
    assert origins["memory"] and origins["storage"] and not hosts.left_in_memory()
    finish_like_an_untouched_trial(trial, len(HOSTS))
