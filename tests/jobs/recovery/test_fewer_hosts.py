"""Partners' copies, and going on without a lost host."""
from pathlib import Path

import pytest
from harness import SCRIPT, TRAINRUN, lines_of, run, slurm, trainrun, wait_until
from mishaps import Cluster, failures
from snapshot_jobs import EACH_STEP, check_like_untouched, loop, starts
from state_files import next_steps, said
from trial_files import only_trial

pytestmark = [pytest.mark.slow, pytest.mark.about("mpi")]

IN_SLURM = "salloc", "-Q", "--no-kill", "-w", "node[1-3]", "-n3", "--ntasks-per-node=1", TRAINRUN, "--starter", "srun"


def pausing_in(*steps, level=""):
    pauses = "".join(f"#{step} state_wait; #{step} barrier; #{step} @0 once a{step} touch in-{step}; #{step} await go-{step};"
                     for step in steps)
    return lines_of(level + loop(pauses, after="state_save step; finalize;" + ("mpi_finalize" if level else "")))


def lose_in(step, hosts, *victims, under_slurm=False):
    wait_until(Path(f"in-{step}").exists, timeout=120)
    hosts.lose(*victims)
    if under_slurm:  # as Slurm itself would, after five minutes
        hosts.order(f"scontrol update node={','.join(victims)} state=down reason=lost")
    Path(f"go-{step}").touch()


def check_end(hosts, ranks, same_ranks=False):
    hosts.job.wait(timeout=120)
    assert not hosts.left_in_memory() and only_trial().record["world_size"] == ranks
    check_like_untouched(only_trial(), ranks, same_ranks=same_ranks)


@pytest.mark.about("memory", "threads", "mpi")
@pytest.mark.parametrize("level", ["", "mpi funneled;"])
def test_with_no_spare_a_job_loses_two_of_four_hosts_and_rank_0_s_is_one(level):
    hosts = Cluster(5)
    job = hosts.start(TRAINRUN, "--host", "node1:2,node[2-4]", "--min-ranks", 2, *EACH_STEP, "--hang-timeout", 15, SCRIPT,
                      *pausing_in(4, 8, level=level))
    lose_in(4, hosts, "node1")
    lose_in(8, hosts, "node3")
    check_end(hosts, 2)
    assert starts(only_trial())[1:] == [(4, "storage"), (8, "storage")]
    assert "restarting without node1, on 3 ranks" in job.err and "restarting without node3, on 2 ranks" in job.err


def test_a_host_and_its_partner_together_cost_all_since_the_checkpoint():
    hosts = Cluster(5)
    job = hosts.start(TRAINRUN, "--host", "node[1-4]", "--min-ranks", 2, *EACH_STEP, "--checkpoint-every", "5steps",
                      "--hang-timeout", 15, SCRIPT, *pausing_in(8))
    lose_in(8, hosts, "node2", "node3")
    check_end(hosts, 2)
    assert starts(only_trial())[1:] == [(5, "no snapshot")] and said(job, "no host has a whole part for rank 1")


@pytest.mark.about("memory", "threads", "mpi")
def test_a_partner_s_copy_stands_in_for_one_with_a_flipped_bit():
    hosts = Cluster(3)
    job = hosts.start(TRAINRUN, "--host", "node[1-2]", "--max-restarts", 1, *EACH_STEP, SCRIPT, *pausing_in(6))
    wait_until(Path("in-6").exists)
    hosts.order("for file in /run/fakecluster/node2/shm/libtrain*/snapshot_*/state*; do printf '\\377' |"
                f"dd of=$file bs=1 seek=3000 conv=notrunc; done; kill -9 {only_trial().pid(0)}")
    Path("go-6").touch()
    check_end(hosts, 2, same_ranks=True)
    assert starts(only_trial())[1] == (6, "storage") and said(job, "a snapshot on node2 is damaged")


def test_a_host_that_is_still_lost_uses_up_no_restarts():
    hosts = Cluster(3)
    job = hosts.start(TRAINRUN, "--host", "node[1-2]", "--max-restarts", 1, *EACH_STEP, "--hang-timeout", 15, SCRIPT,
                      *pausing_in(6))
    lose_in(6, hosts, "node2")
    wait_until(lambda: job.err.count("node2 is still lost") == 2, timeout=120)
    hosts.revive("node2")
    check_end(hosts, 2, same_ranks=True)
    assert starts(only_trial())[1:] == [(6, "storage")]


def test_if_too_few_remain_the_others_save_the_snapshot():
    hosts = Cluster(5)
    job = hosts.start(TRAINRUN, "--host", "node[1-4]", "--min-ranks", 4, *EACH_STEP, "--hang-timeout", 15, SCRIPT, *pausing_in(6))
    lose_in(6, hosts, "node1", "node3")
    assert job.wait(None, timeout=120).status in (69, 124) and "fewer ranks would remain than --min-ranks 4" in job.err
    assert next_steps(only_trial()) == [6] and not hosts.left_in_memory()


def test_a_host_that_is_replaced_for_its_failures_keeps_nothing():
    hosts = Cluster(4)
    hosts.start(TRAINRUN, "--host", "node[1-3]", "--spare-hosts", 1, "--max-restarts", 1, *EACH_STEP, SCRIPT,
                *lines_of(loop("#3 @1 once a raise 9; #8 @1 once b raise 9;")))
    check_end(hosts, 2, same_ranks=True)
    assert starts(only_trial())[1:] == [(3, "memory"), (8, "no snapshot")]


def test_under_slurm_it_goes_on_with_the_rest_and_then_exits_to_be_requeued():
    hosts = Cluster(4, slurm)
    script = lines_of(loop("#2 @1 once k raise 9;" + "".join(
        f"#{step} barrier; #{step} @0 once a{step} touch in-{step}; #{step} await go-{step};" for step in (4, 8))))
    job = hosts.start(*IN_SLURM, "--min-ranks", 2, "--max-restarts", 1, *EACH_STEP, "--hang-timeout", 20, SCRIPT, *script)
    lose_in(4, hosts, "node2", under_slurm=True)
    lose_in(8, hosts, "node1", under_slurm=True)
    assert "exits with status 75, to be requeued" in job.wait(75, timeout=120).err
    trial = only_trial()
    assert failures(trial) == [("signal", "node2"), ("host", "node2")] and starts(trial)[1:] == [(2, "memory"), (4, "storage")]
    assert next_steps(trial) == [8] and not hosts.left_in_memory()
    run(TRAINRUN, "-n", 3, "--resume", SCRIPT, *script)
    check_like_untouched(trial, 3, same_ranks=False)


def test_tensors_that_would_prevent_it_are_named_at_the_start():
    job = trainrun(2, "tensor seed U8 8 own; tensor noise U8 8 own optional; restore", "--min-ranks", 1)
    assert said(job, "--min-ranks cannot work")[0].endswith(": seed. Make them optional")
    assert "--min-ranks 3 is more than the job's 2 ranks" in trainrun(2, "restore", "--min-ranks", 3, status=2).err
