"""trainrun --check, on hosts that each have something wrong with them."""
import os
import re
from pathlib import Path

import pytest
from harness import MORE_CORES, SCRIPT, TRAINRUN, WITH_MPICH, cluster, need, run, slurm
from intruders import preload

pytestmark = [pytest.mark.slow, pytest.mark.about("memory", "mpi")]

HOSTS = "--host", "node[0-3]"


def rows(job):
    """The words of each host's row."""
    return {words[0]: words[1:] for words in map(str.split, job.out.splitlines()) if words and re.fullmatch(r"node\d", words[0])}


def remarks(job):
    return re.findall(r"^(fault|odd): (\S+) (.*)\n  \S", job.out, re.M)


def check_with_node2(prefix):
    """`prefix` goes before every command that reaches node2."""
    Path("rsh").write_text(f'#!/bin/bash\n[ $1 != node2 ] || set -- node2 "{prefix}" "${{@:2}}"\nexec $FAKECLUSTER_RSH "$@"\n')
    Path("rsh").chmod(0o755)
    variables = [f"{name}={Path('rsh').resolve()}" for name in ("OMPI_MCA_plm_rsh_agent", "HYDRA_LAUNCHER_EXEC")]
    return run(*cluster(4), "env", *variables, "OMPI_MCA_plm_rsh_no_tree_spawn=1", TRAINRUN, "--check", *HOSTS)


def test_one_machine_is_checked_and_nothing_is_left_behind():
    job = run(TRAINRUN, "--check", SCRIPT)
    assert job.out.startswith("host ") and job.out.endswith("Nothing is wrong.\n") and not os.listdir()
    assert int(job.out.splitlines()[1].split()[2]) == len(os.sched_getaffinity(0))


def test_every_node_of_an_allocation_is_checked_and_spares_too():
    job = run(*slurm(3), "salloc", "-Q", "-N3", "-n3", TRAINRUN, "--check", "--spare-hosts", 1)
    assert [(host, words[0]) for host, words in rows(job).items()] == [("node0", "1"), ("node1", "1"), ("node2", "1")]
    assert all(abs(float(words[5])) < 500 for words in rows(job).values())  # though their monotonic clocks are far apart


def test_a_spare_is_checked_with_the_ranks_that_it_would_take_over():
    job = run(*cluster(3), TRAINRUN, "--check", "--host", "node[0-2]", "-n", 3, "--spare-hosts", 1)
    assert [words[0] for words in rows(job).values()] == ["2", "1", "2"]


def test_storage_that_is_not_shared_and_a_missing_program_are_faults():
    job = run(*cluster(2), "sh", "-c", f'cp {SCRIPT} $FAKECLUSTER_LOCAL; {TRAINRUN} --check --host node0,node1 '
              '--storage $FAKECLUSTER_LOCAL/runs $FAKECLUSTER_LOCAL/script', status=1)
    assert [remark for remark in remarks(job) if remark[0] == "fault"] == [
        ("fault", "node1", "does not share /run/fakecluster/local/runs with node0."),
        ("fault", "node1", "cannot run /run/fakecluster/local/script.")]
    assert "not shared*" in job.out and job.err == ""


def test_storage_that_cannot_be_written_is_a_fault():
    assert "cannot write to the storage" in run(TRAINRUN, "--check", "--storage", "/proc/runs", status=1).out


def test_a_host_with_fewer_cpus_is_marked():
    need(len(os.sched_getaffinity(0)) > 1, "two cores", MORE_CORES)
    job = check_with_node2(f"taskset -pc {min(os.sched_getaffinity(0))} \\$\\$ >/dev/null;")
    assert rows(job)["node2"][1] == "1*" and ("odd", "node2", "has fewer CPUs for each rank than the others.") in remarks(job)


def test_a_host_whose_clock_is_off_is_marked():
    job = check_with_node2(f"export LD_PRELOAD={preload('late_clock')['LD_PRELOAD']};")
    assert [host for _, host, what in remarks(job) if re.match(r"has a clock that is (89|90)\.\d s behind", what)] == ["node2"]


@pytest.mark.alone  # it compares the hosts' speeds
@pytest.mark.plain
def test_a_host_with_a_slow_link_is_marked_and_its_neighbours_are_not():
    if WITH_MPICH:
        pytest.skip("MPICH joins simulated hosts through their shared kernel, not their links")
    job = check_with_node2("tc qdisc add dev eth0 root tbf rate 40mbit burst 64k latency 200ms;")
    assert [host for _, host, what in remarks(job) if "for an allreduce" in what] == ["node2"]


def test_a_host_that_cannot_be_reached_is_named_with_a_remedy():
    job = run(*cluster(2), TRAINRUN, "--check", "--host", "node0,node1,node7", status=None)
    assert job.status != 0 and "on node7: " in job.err and "takes a login with no password" in job.err


@pytest.mark.parametrize("way", [{"env": {"TRAIN_CHECK": 1}}, {"env": {"TRAIN_CONFIG": "config.json"}}])
def test_only_the_flag_asks_for_it(way):
    Path("config.json").write_text('{"check": true}')
    assert run(TRAINRUN, "echo", "ran", **way).out == "ran\n"
