"""Jobs on simulated hosts."""
from pathlib import Path

import pytest
from harness import SCRIPT, TRAINRUN, WITH_MPICH, cluster, lines_of, run, trainrun
from trial_files import only_trial

pytestmark = pytest.mark.about("memory", "mpi")

HOSTS = ["--host", "node0:3,node1:1,node2:2"]
ROUND_ROBIN = (["--mpi-arg=-ppn", "--mpi-arg=1"], [0, 1, 2, 0, 1, 2]) if WITH_MPICH else (
    ["--mpi-arg=--map-by", "--mpi-arg=node"], [0, 1, 2, 0, 2, 0])


@pytest.mark.parametrize("flags, nodes", [([], [0, 0, 0, 1, 2, 2]), ROUND_ROBIN])
def test_ranks_and_nodes_are_numbered_and_agree_on_the_trial(flags, nodes):
    job = trainrun(6, "describe; for 10; log rank 0,1,2,3,4,5; end", *HOSTS, *flags, "--metadata", '{"a":1}', on=cluster(3))
    trial = only_trial()
    assert [(o["rank"], o["node_rank"], o["host"], o["local_rank"], o["local_size"]) for o in job.objects()] == [
        (rank, node, f"node{node}", nodes[:rank].count(node), nodes.count(node)) for rank, node in enumerate(nodes)]
    assert {(o["size"], o["nodes"], o["dir"], o["last_host"], o["metadata"]["a"]) for o in job.objects()} == {
        (6, 3, str(trial.path), "node2", 1)}
    trial.check_whole("rank", [(step, 2.5) for step in range(10)])


def test_metrics_and_logs_arrive_though_only_rank_0_sees_the_storage():
    job = run(*cluster(3), "sh", "-c", '"$@" && cp -r "$FAKECLUSTER_LOCAL" train_results', "sh", TRAINRUN, *HOSTS,
              "--storage", "/run/fakecluster/local", SCRIPT, *lines_of("for 10; log a 0,1,2,3,4,5; end; save; status"))
    trial = only_trial()
    trial.check_whole("a", [(step, 2.5) for step in range(10)])
    assert job.out.count("rank 3: node1 cannot see the storage") == job.out.count("every host shares") == 6
    assert trial.text("logs/rank_5.log").startswith("status 5") and not trial.checkpoints


@pytest.mark.parametrize("ending, status", [("crash", 139), ("abort", 134), ("raise 9", 137), ("exit 3", 3), ("vanish", 1)])
def test_a_failure_on_another_host_is_blamed_there(ending, status):
    job = trainrun(4, f"for 9; log a step; barrier; #5 @1 touch died; #5 @1 {ending}; end",
                   "--host", "node0,node1,node2:2", on=cluster(3), status=status)
    failure = only_trial().record["failure"]
    assert (failure["rank"], failure["host"], failure["step"]) == (1, "node1", 5)
    assert "rank 1 on node1" in job.err and only_trial().curve("a")[:5] == [(step, step) for step in range(5)]


def test_arguments_settings_and_the_directory_reach_other_hosts(workspace):
    arguments = ["two words", "it's \"quoted\"", "$HOME", ":", "", "-n", "a\nb", "é;*", "x" * 100000, "y" * 100000]
    Path("hosts").write_bytes(b"\xef\xbb\xbf# cluster\r\n\r\nnode1 slots=1  # remote\r\n  node0\r\n")
    Path("show").write_text('#!/bin/sh\nprintf "%s\\0" "$PWD" "$SECRET" "$GIVEN" "$HIDDEN" "$@" >"seen.$(hostname)"\n')
    Path("show").chmod(0o755)
    run(*cluster(2), TRAINRUN, "--hostfile", "hosts", "-x", "SECRET", "-x", "GIVEN=a b", "./show", *arguments,
        env={"SECRET": "s;'$x", "HIDDEN": "stays"})
    assert Path("seen.node1").read_text().split("\0")[:-1] == [
        str(workspace), "s;'$x", "a b", "stays" if WITH_MPICH else "", *arguments]
    job = trainrun(1, "param double lr", "--host", "node1", "--set", "lr=0.25", on=cluster(2))
    assert "param lr: 0.25" in job.out


def test_an_unreachable_host_gets_one_message():
    job = trainrun(2, "context", "--host", "node0,node7", "--quiet", on=cluster(1), status=None)
    assert job.status != 0 and job.err.count("\n") == 2 and "could not start the ranks on node7" in job.err
    assert only_trial().record["status"] == "failed"


def test_a_program_that_is_missing_elsewhere_gets_one_message():
    job = run(*cluster(2), TRAINRUN, "--host", "node0,node1:2", "--max-restarts", 2, "./absent", status=127)
    assert job.err.count("cannot run ./absent: No such file") == 1 and "restart" not in job.err


def test_a_hang_on_another_host_is_named():
    job = trainrun(3, "for 9; #5 @2 sleep 999; allreduce; end", "--host", "node0:2,node1", "--hang-timeout", 1,
                   on=cluster(2), status=124)
    assert "suspect: rank 2 on node1" in job.err
