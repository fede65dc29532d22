"""A host that dies, freezes or cannot be reached is named, and a spare stands in for it."""
import os
import signal
from pathlib import Path

import pytest
from harness import SCRIPT, TRAINRUN, WITH_MPICH, cluster, lines_of, run, slurm, tool, trainrun, wait_until
from mishaps import Cluster, await_progress, failures, finish_like_an_untouched_trial, start_transformer, stop
from trial_files import only_trial, running_trial

pytestmark = [pytest.mark.slow, pytest.mark.about("memory", "mpi")]

WAITING = lines_of("for 9; log a step; save_every 2; first #4 touch ready; first #4 await never; barrier; end")


def hosts_of(trial):
    return [rank["host"] for rank in trial.record["ranks"]]


@pytest.mark.parametrize("victim", ["node2", "node1"])
def test_a_trial_that_loses_a_host_ends_bit_for_bit_the_same(victim):
    hosts = Cluster(5)
    job = start_transformer(hosts, "--host", "node[1-4]", "--spare-hosts", 1, "--hang-timeout", 10)
    trial = running_trial(rows=0)
    await_progress(trial, 1)
    hosts.lose(victim)
    await_progress(trial, 2)
    assert failures(trial) == [("host", victim)]
    assert hosts_of(trial) == [name.replace(victim, "node4") for name in ("node1", "node2", "node3")]
    assert f"host {victim} was lost, with rank {int(victim[-1]) - 1}" in job.err and f"with node4 in place of {victim}" in job.err
    stop(job)
    finish_like_an_untouched_trial(trial, 3)
    assert not list(trial.path.glob(".survivors*"))


def start_waiting(hosts, *command, **options):
    job = hosts.start(*command, SCRIPT, *WAITING, **options)
    wait_until(Path("ready").exists)
    wait_until(lambda: len(only_trial().checkpoints) == 2)
    return job


@pytest.mark.parametrize("mpi", ["own", "openmpi5"])
def test_with_no_spare_a_lost_host_is_named(mpi, monkeypatch):
    if mpi == "openmpi5":
        if WITH_MPICH:
            pytest.skip("a program that was built with MPICH cannot run under Open MPI")
        prefix = tool("openmpi5", "mpirun").parents[1]
        monkeypatch.setenv("PATH", f"{prefix}/bin:{os.environ['PATH']}")
        monkeypatch.setenv("LD_LIBRARY_PATH", f"{prefix}/lib")
    hosts = Cluster(3)
    job = start_waiting(hosts, TRAINRUN, "--host", "node0,node1:2,node2", "--hang-timeout", 10)
    hosts.lose("node1")
    assert job.wait(None).status == (124 if "fallen silent" in job.err else 69)
    assert "host node1 was lost, with ranks 1-2" in job.err
    failure = only_trial().record["failure"]
    assert (failure["kind"], failure["host"], failure["rank"]) == ("host", "node1", 1)


@pytest.mark.parametrize("mishap", ["freeze", "cut"])
def test_a_host_that_falls_silent_is_replaced(mishap):
    hosts = Cluster(4)
    job = start_waiting(hosts, TRAINRUN, "--host", "10.77.0.2,10.77.0.3,node3", "--spare-hosts", 1, "--hang-timeout", 4)
    getattr(hosts, mishap)("node2")
    job.wait()
    trial = only_trial()
    assert failures(trial) == [("host", "node2")] and hosts_of(trial) == ["node1", "node3"]
    trial.check_whole("a", [(step, step) for step in range(9)])


def test_a_lost_rank_0_that_comes_back_cannot_write_the_trial():
    hosts = Cluster(4)
    script = ("for 9; log a step; save_every 2; #4 touch ready; first #4 await thawed; first #4 log a 99; first #4 exit 3;"
              "#6 await go; end")
    # Simulated hosts share a kernel, which would end the program when mpirun goes.
    out_of_reach = "sh", "-c", 'setsid "$@" >/dev/null 2>&1 & wait', "sh"
    job = hosts.start(TRAINRUN, "--host", "node[1-3]", "--spare-hosts", 1, "--hang-timeout", 4, *out_of_reach, SCRIPT,
                      *lines_of(script))
    wait_until(Path("ready").exists)
    trial = only_trial()
    old = trial.pid(0)
    hosts.freeze("node1")
    wait_until(lambda: "first_step" in trial.record["attempts"][-1] and hosts_of(trial)[0] == "node3")
    Path("thawed").touch()
    hosts.order(f"kill -CONT {old} && touch woken; while grep -q 'State:.[^Z]' /proc/{old}/status; do sleep 0.05; done")
    assert Path("woken").exists() and (trial.record["status"], len(trial.record["attempts"])) == ("running", 2)
    Path("go").touch()
    job.wait()
    trial.check_whole("a", [(step, step) for step in range(9)])


def test_under_slurm_a_spare_node_of_the_allocation_stands_in():
    hosts = Cluster(4, slurm)
    job = start_waiting(hosts, "salloc", "-Q", "--no-kill", "-w", "node[1-3]", "-n3", "--ntasks-per-node=1",
                        TRAINRUN, "--starter", "srun", "--spare-hosts", 1, "--hang-timeout", 20)
    hosts.lose("node2")
    hosts.order("scontrol update node=node2 state=down reason=lost")  # as Slurm itself would, after five minutes
    job.wait(timeout=120)
    assert failures(only_trial()) == [("host", "node2")] and hosts_of(only_trial()) == ["node1", "node3"]


def test_a_host_that_is_down_from_the_start_is_replaced():
    Path("rsh").write_text('#!/bin/sh\ncase $1 in node11) sleep 0.3;; *) echo "Welcome to $1." >&2; sleep 0.6;; esac\n'
                           'exec $FAKECLUSTER_RSH "$@"\n')
    Path("rsh").chmod(0o755)
    banners = "env", *(f"{name}={Path('rsh').resolve()}" for name in ("OMPI_MCA_plm_rsh_agent", "HYDRA_LAUNCHER_EXEC"))
    job = trainrun(2, "log a 1", "--host", "node1,node11,node2", "--spare-hosts", 1, on=[*cluster(3), *banners])
    assert failures(only_trial()) == [("host", "node11")] and hosts_of(only_trial()) == ["node1", "node2"]
    assert "could not start the ranks on node11: " in job.err


def test_a_host_that_is_to_blame_twice_running_is_replaced():
    Path("picky").write_text(f'#!/bin/sh\n[ $(hostname) != node1 ] || set -- context crash\nexec {SCRIPT} "$@"\n')
    Path("picky").chmod(0o755)
    job = trainrun(2, "barrier", "--host", "node[0-2]", "--spare-hosts", 1, "--max-restarts", 1, program="./picky", on=cluster(3))
    assert failures(only_trial()) == [("signal", "node1")] * 2 and hosts_of(only_trial()) == ["node0", "node2"]
    assert "node2 in place of node1, which has failed twice running" in job.err


@pytest.mark.parametrize("ending", ["mpi_abort 3", "crash", "wrapper"])
def test_a_host_that_lives_is_not_blamed(ending):
    hosts = Cluster(4)
    script = f"for 9; log a 1; #5 touch ready; #5 @1 {'await never' if ending == 'wrapper' else ending}; barrier; end"
    job = hosts.start(TRAINRUN, "--host", "node[1-3]", "--spare-hosts", 1, SCRIPT, *lines_of(script))
    if ending == "wrapper":
        wait_until(Path("ready").exists)
        hosts.order(f"kill -{signal.SIGKILL:d} $(cut -d' ' -f4 /proc/{only_trial().pid(1)}/stat)")
    assert job.wait(None).status != 0
    assert len(only_trial().record["attempts"]) == 1 and only_trial().record["failure"]["kind"] != "host"


@pytest.mark.parametrize("flags, said", [
    ((), "needs a host list or an allocation with more hosts"), (("--host", "a"), "needs a host list"),
    (("--host", "a,b", "--sweep", "sweep.json"), "for one trial, not for a sweep")])
def test_spares_that_cannot_be_had_are_refused(flags, said):
    assert said in run(TRAINRUN, "--spare-hosts", 1, *flags, "true", status=2).err
