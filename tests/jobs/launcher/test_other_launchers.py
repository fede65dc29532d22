"""Intel MPI for real, and other launchers and schedulers by their variables."""
import os
import signal
import socket
from pathlib import Path

import pytest
from harness import SANITIZERS, SCRIPT, TRAINRUN, WITH_MPICH, Job, cluster, mpirun, run, tool, trainrun, wait_until
from trial_files import only_trial

pytestmark = pytest.mark.about("memory", "mpi")

PLACE = ("echo $RANK ${LOCAL_RANK:--} ${OMP_NUM_THREADS:--} ${CUDA_VISIBLE_DEVICES:--} "
         "$(nproc --all) $(env -u OMP_NUM_THREADS nproc)")
WHERE = "echo $RANK $(hostname) $LOCAL_RANK $GROUP_RANK $MASTER_ADDR"


def as_rank(variables, *flags, **options):
    return run(TRAINRUN, *flags, "sh", "-c", PLACE, env={**variables, "CUDA_VISIBLE_DEVICES": "4,5"}, **options)


@pytest.mark.parametrize("variables", [
    {"PALS_RANKID": 3, "PMI_RANK": 3, "PMI_SIZE": 4, "PALS_LOCAL_RANKID": 1, "PALS_LOCAL_SIZE": 2},
    {"PALS_RANKID": 3, "PMI_RANK": 3, "PMI_SIZE": 4, "PMI_LOCAL_RANK": 1, "PMI_LOCAL_SIZE": 2},
    {f"MV2_COMM_WORLD_{name}": value for name, value in {"RANK": 3, "SIZE": 4, "LOCAL_RANK": 1, "LOCAL_SIZE": 2}.items()},
    {f"JSM_NAMESPACE_{name}": value for name, value in {"RANK": 3, "SIZE": 4, "LOCAL_RANK": 1, "LOCAL_SIZE": 2}.items()},
])
def test_a_known_launcher_gives_each_rank_its_own_place(variables):
    rank, local_rank, _, gpus, *_ = as_rank(variables, "--gpus-per-rank", 1).out.split()
    assert (rank, local_rank, gpus) == ("3", "1", "5")


# The second has its own daemons started by srun, one on each node.
@pytest.mark.parametrize("more", [{}, {"SLURM_PROCID": 0, "SLURM_STEP_NUM_TASKS": 2, "SLURM_LOCALID": 0, "SLURM_NODEID": 0,
                                       "SLURM_STEP_TASKS_PER_NODE": "1(x2)"}])
def test_under_an_unknown_launcher_nothing_is_guessed(more):
    variables = {"PMI_RANK": 0, "PMI_SIZE": 4, **more}
    job = as_rank(variables)
    *place, _, cpus = job.out.split()
    assert place == ["0", "-", "-", "4,5"] and int(cpus) == len(os.sched_getaffinity(0))
    assert "keep the cores and GPUs that it gave them" in job.err
    assert "does not say which ranks share a host" in as_rank(variables, "--gpus-per-rank", 1, status=2).err


@pytest.mark.parametrize("variable", ["PALS_RANKID", "PMIX_RANK"])
def test_a_launcher_that_does_not_give_the_size_is_refused(variable):
    assert f"{variable} says that this is one of several ranks" in as_rank({variable: 0}, status=2).err
    assert not Path("train_results").exists()


@pytest.mark.parametrize("variables, listing", [
    ({"PBS_NODEFILE": "listing"}, "node0\nnode0\nnode1\n"),
    ({"LSB_JOBID": 7, "LSB_MCPU_HOSTS": "node0 2 node1 1 "}, ""),
    ({"PE_HOSTFILE": "listing"}, "node0 2 all.q@node0 UNDEFINED\nnode1 1 all.q@node1 UNDEFINED\n"),
])
def test_the_hosts_of_another_schedulers_allocation_are_used(variables, listing):
    Path("listing").write_text(listing)
    job = run(TRAINRUN, "--dry-run", "true", env=variables)
    assert [line.split(",")[0] for line in job.out.splitlines() if line.startswith("rank")] == [
        "rank 0: node0", "rank 1: node0", "rank 2: node1"]


def test_an_allocation_that_cannot_be_read_is_left_to_mpirun():
    job = run(TRAINRUN, "--dry-run", "-n", 2, "true", env={"PBS_NODEFILE": "absent"})
    assert "PBS_NODEFILE is set, but" in job.err and "2 ranks, on the hosts that mpirun" in job.out


def test_a_user_and_a_range_reach_the_starter():
    Path("hosts").write_text("me@node[1-2] slots=2 max_slots=2\nnode0\n")
    job = run(*cluster(3), "sh", "-c", '"$@" && cp /run/fakecluster/logins .', "sh", TRAINRUN, "--hostfile", "hosts", "-n", 6,
              "hostname")
    assert sorted(job.out.split()) == ["node0"] * 2 + ["node1"] * 2 + ["node2"] * 2
    assert sorted(Path("logins").read_text().split()) == ["me@node1", "me@node2"]


def test_ipv6_addresses_are_hosts():
    Path("hosts").write_text("fd00::2 slots=2\nfd00::3\n")
    job = run(*cluster(3), TRAINRUN, "--hostfile", "hosts", "hostname", status=2 if WITH_MPICH else 0)
    assert "takes no IPv6 address" in job.err if WITH_MPICH else sorted(job.out.split()) == ["node1", "node1", "node2"]


@pytest.mark.parametrize("hosts", ["node1:2,node2:1", "node1:2,node0:1"])
def test_ranks_get_the_variables_of_torchrun(hosts):
    job = run(*cluster(3), TRAINRUN, "--host", hosts, "sh", "-c", WHERE + " $MASTER_PORT")
    ranks = sorted(line.split() for line in job.out.splitlines())
    order = list(dict.fromkeys(host for _, host, *_ in ranks))
    assert [(int(node), address, port) for _, _, _, node, address, port in ranks] == [
        (order.index(host), order[0], ranks[0][5]) for _, host, *_ in ranks]


def test_the_users_own_address_and_port_stand_and_wrappers_agree_on_theirs():
    show = ["sh", "-c", "echo $MASTER_ADDR $MASTER_PORT"]
    job = run(*cluster(2), TRAINRUN, "--host", "node0,node1", *show, env={"MASTER_ADDR": "elsewhere", "MASTER_PORT": 1234})
    assert job.out == "elsewhere 1234\n" * 2
    first, second = mpirun(2, "", TRAINRUN, *show[:2], program=show[2]).out.splitlines()
    assert first == second and first.startswith("127.0.0.1 2")


@pytest.mark.slow
def test_torch_distributed_starts_and_restarts():
    if SANITIZERS:
        pytest.skip("no sanitizer sees into torch")
    cluster(1)
    Path("program.py").write_text(
        "import os, torch, torch.distributed as d\n"
        "d.init_process_group('gloo')\n"
        "total = torch.tensor(d.get_rank() + 1)\n"
        "d.all_reduce(total)\n"
        "print('sum', int(total), flush=True)\n"
        "d.barrier()\n"
        "os._exit(os.environ['TORCHELASTIC_RESTART_COUNT'] == '0')\n")
    job = run("unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", TRAINRUN, "-n", 2,
              "--max-restarts", 1, tool("torch", "python"), "program.py", env={"GLOO_SOCKET_IFNAME": "lo"}, timeout=200)
    assert job.out == "sum 3\n" * 4


def intel():
    return ["--mpirun", tool("intelmpi", "mpirun")]


@pytest.mark.slow
def test_intel_mpi_places_ranks_by_their_slots():
    job = run(*cluster(3), TRAINRUN, *intel(), "--host", "node1:3,node2:1", "sh", "-c", WHERE)
    assert sorted(job.out.splitlines()) == ["0 node1 0 0 node1", "1 node1 1 0 node1", "2 node1 2 0 node1", "3 node2 0 1 node1"]


@pytest.mark.slow
def test_under_intel_mpi_a_failure_is_blamed_and_restarted():
    job = run(TRAINRUN, *intel(), "-n", 3, "--max-restarts", 1, "sh", "-c", "[ $RANK != 1 ] || exit 7; sleep 100", status=7)
    assert job.err.count(f"rank 1 on {socket.gethostname()} exited with status 7") == 2


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
@pytest.mark.slow
def test_under_intel_mpi_a_stop_reaches_the_program(number):
    job = Job(TRAINRUN, *intel(), "-n", 2, "--grace", 30, "sh", "-c",
              "trap 'sleep 1; echo saved; exit 75' TERM USR1; echo ready; while :; do sleep 0.05; done")
    wait_until(lambda: job.out.count("ready") == 2)
    job.signal(number)
    assert job.wait(75).out.count("saved") == 2 and only_trial().record["status"] == "preempted"


@pytest.mark.slow
def test_a_program_runs_on_intel_mpis_own_library():
    if not WITH_MPICH:
        pytest.skip("only a program that was built with MPICH can load it; see scripts/test-variant mpich")
    Path("libmpich.so.12").symlink_to(tool("intelmpi", "mpirun").parent.parent / "lib/libmpi.so.12")
    trainrun(3, "for 6; log loss 1,2,3; first #4 @1 crash; barrier; save_every 3; end", *intel(), "--max-restarts", 1,
             env={"LD_LIBRARY_PATH": Path.cwd(), "I_MPI_FABRICS": "shm"}, program=SCRIPT)
    trial = only_trial()
    trial.check_whole("loss", [(step, 2) for step in range(6)])
    assert "Intel" in trial.record["versions"]["mpi"] and trial.record["attempts"][0]["failure"]["rank"] == 1
