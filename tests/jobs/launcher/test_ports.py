"""What a job on one host listens on. The host is a simulated one, with an interface besides loopback."""
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import BUILD, CI_PACKAGES, MPIRUN, SANITIZERS, SCRIPT, TRAINRUN, WITH_MPICH, cluster, need, run, slurm, tool

pytestmark = [pytest.mark.slow, pytest.mark.about("memory", "mpi")]

# Lists the listening sockets while the job waits.
WATCH = '{ until [ -e ready ]; do sleep 0.02; done; ss -Hlntup >sockets; touch go; } & exec "$@"'
open_mpi_only = pytest.mark.skipif(WITH_MPICH, reason="it is about Open MPI")


def exposed(*launcher, on=cluster, first="context", env=None):
    """The names of the processes that another host could connect to."""
    if "thread" in SANITIZERS:
        pytest.skip("ThreadSanitizer hides who has called bind")
    run(*on(1), "sh", "-c", WATCH, "sh", *launcher, SCRIPT, first, "barrier", "touch ready", "await go",
        *["mpi_finalize"] * first.startswith("mpi"), env=env)
    return {name for line in Path("sockets").read_text().splitlines()
            if not line.split()[4].startswith(("127.0.0.1:", "[::1]:", "[::ffff:127.0.0.1]:"))
            for name in re.findall(r'"([^"]+)"', line)}


@pytest.mark.parametrize("first", ["context", "mpi multiple"])
def test_a_job_is_closed_to_other_hosts_whoever_starts_mpi(first):
    assert not exposed(TRAINRUN, "-n", 2, first=first)


def test_so_it_is_where_ipv6_is_turned_off():
    no_ipv6 = "sh", "-c", 'ip -6 address flush dev lo; exec "$@" 2>said', "sh"
    assert not exposed(*no_ipv6, TRAINRUN, "--quiet", "-n", 2) and not Path("said").read_text()


@open_mpi_only
def test_so_it_is_with_open_mpi_5():
    prefix = tool("openmpi5", "mpirun").parents[1]
    assert not exposed(TRAINRUN, "-n", 2, env={"PATH": f"{prefix}/bin:{os.environ['PATH']}", "LD_LIBRARY_PATH": prefix / "lib"})


@pytest.mark.parametrize("mpi", ["mpich", "intel"])
def test_so_is_hydra(mpi):
    mpirun = tool("intelmpi", "mpirun") if mpi == "intel" else shutil.which("mpirun.mpich")
    need(mpirun, "MPICH", CI_PACKAGES)
    job = run(*cluster(1), TRAINRUN, "--mpirun", mpirun, "ss", "-Hlnt")
    assert {line.split()[3].rpartition(":")[0] for line in job.out.splitlines()} == {"127.0.0.1"}


def test_so_is_a_program_with_no_launcher_that_may_need_a_fabric():
    assert not exposed(env={"OMPI_MCA_pml": "ob1"})


@open_mpi_only
@pytest.mark.parametrize("launch", [(TRAINRUN,), ("srun", "--mpi=pmix")], ids=["trainrun", "srun"])
def test_ranks_on_one_node_of_slurm_open_no_port(launch):
    exposed("salloc", "-Q", "-n", 2, *launch, on=slurm)
    # They inherit a socket of Slurm's own.
    assert not [line for line in Path("sockets").read_text().splitlines() if '"script"' in line and "slurmstepd" not in line]


@open_mpi_only
@pytest.mark.parametrize("way", ["variable", "flag", "file"])
def test_a_choice_of_the_network_stands(way, workspace):
    Path(".openmpi").mkdir()
    Path(".openmpi/mca-params.conf").write_text("btl_tcp_if_include = eth0\n" if way == "file" else "")
    flags = [f"--mpi-arg={word}" for word in ("--mca", "btl", "self,tcp") if way == "flag"]
    env = {"HOME": workspace, **({"OMPI_MCA_btl": "self,tcp"} if way == "variable" else {})}
    assert exposed(TRAINRUN, "-n", 2, *flags, env=env) == {MPIRUN, "script"}


@open_mpi_only
@pytest.mark.parametrize("given, used", [("^ofi", "^tcp,ofi"), ("^vader", "^vader")])
def test_transports_that_were_ruled_out_stay_so(given, used):
    job = run(*slurm(1), "salloc", "-Q", TRAINRUN, "printenv", "OMPI_MCA_btl", env={"OMPI_MCA_btl": given})
    assert job.out == f"{used}\n"


def test_hosts_that_only_the_starter_knows_of_can_reach_it(workspace):
    Path("hosts").write_text("node1\n")
    variable = "HYDRA_HOST_FILE" if WITH_MPICH else "OMPI_MCA_orte_default_hostfile"
    assert run(*cluster(2), TRAINRUN, "hostname", env={variable: workspace / "hosts"}).out == "node1\n"


def test_the_programs_own_servers_are_left_alone():
    listen = "import socket; server = socket.create_server(('', 0)); print(server.getsockname()[0])"
    assert run(*cluster(1), TRAINRUN, sys.executable, "-c", listen).out == "0.0.0.0\n"


@open_mpi_only
def test_a_program_can_still_spawn_processes():
    assert run(*cluster(1), TRAINRUN, BUILD / "tests/spawner").out == "heard 42\n"
