"""The flight recorder: ranks in different collectives are named, and no healthy job is accused."""
import re
from pathlib import Path

import pytest
from harness import BUILD, SANITIZERS, SOURCE, TEST_PACKAGES, TRAINRUN, WITH_MPICH, mpirun, need, run, start, trainrun, wait_until
from intruders import cached
from trial_files import only_trial

pytestmark = [pytest.mark.slow, pytest.mark.about("memory", "mpi")]

HANG = "--hang-timeout", 2
# With MPICH or a sanitizer, 16 ranks on a few cores would take minutes.
SIZES = [(2, 1, "rank 0"), (16, 11, "ranks 0-10,12-15")][:1 if WITH_MPICH or SANITIZERS else 2]


def in_step_4(odd_rank, odd, usual, ranks):
    """Rank `odd_rank` makes another call in step 4."""
    others = "".join(f"@{rank} {usual}; " for rank in range(ranks) if rank != odd_rank)
    return f"count 4; {usual}; end; step 3; {usual}; step 4; @{odd_rank} {odd}; {others}"


def check_blamed(rank, kind="mismatch"):
    failure = only_trial().record["failure"]
    assert (failure["kind"], failure["rank"], failure["step"]) == (kind, rank, 4)
    return failure


@pytest.mark.parametrize("ranks, odd, others", SIZES)
def test_another_call_is_named(ranks, odd, others):
    job = trainrun(ranks, f"for 9; begin sync; #4 @{odd} mpi_barrier; mpi_allreduce; close; end", *HANG, status=None)
    said = f'rank {odd} called MPI_Barrier where {others} called MPI_Allreduce, as collective 5, in step 4, in span "sync"'
    assert said in job.err and job.status != 0
    assert check_blamed(odd)["message"] == said
    assert re.search(rf"latest collectives of rank {odd}:\n  collective 1: MPI_Allreduce with count 1 of MPI_INT, in step 0",
                     only_trial().text("error.txt"))


@pytest.mark.parametrize("ranks, odd, others", SIZES)
def test_another_count_is_named(ranks, odd, others):
    need_fatal_errors_announced()
    script = "context;" + in_step_4(odd, "mpi_allreduce 900", "mpi_allreduce 3", ranks) + "mpi_barrier"
    # A wrapper has a second to tell of a fatal error, which is too little where many ranks share a core.
    job = trainrun(ranks, script, *HANG, status=None, env={"OMPI_MCA_opal_abort_delay": 30} if ranks > 2 else {})
    assert re.search(rf"rank {odd} called MPI_Allreduce with count 900 of MPI_INT where ranks? [\d,-]+ called MPI_Allreduce "
                     "with count 3 of MPI_INT, as collective 6", job.err), job.err
    check_blamed(odd)


def need_fatal_errors_announced():
    if WITH_MPICH:
        pytest.skip("MPICH ends the job at a truncated message, with no time for a report")


@pytest.mark.parametrize("ranks, odd, others", SIZES)
def test_another_root_is_named(ranks, odd, others):
    script = "context;" + in_step_4(odd, f"mpi_reduce {odd}", "mpi_reduce 0", ranks) + "mpi_barrier"
    job = trainrun(ranks, script, *HANG, status=None)
    assert (f"rank {odd} called MPI_Reduce with root {odd} where {others} called MPI_Reduce with root 0, as collective 6"
            in job.err)
    check_blamed(odd)


@pytest.mark.parametrize("ranks, odd, others", SIZES)
def test_a_rank_that_never_arrives_is_named(ranks, odd, others):
    job = trainrun(ranks, f"for 9; #4 @{odd} mpi_ring; mpi_allreduce; end", *HANG, status=124)
    assert f"{others} called MPI_Allreduce, as collective 5; rank {odd} never reached it" in job.err
    check_blamed(odd, "hang")


@pytest.mark.parametrize("ranks, odd, others", SIZES)
def test_a_rank_that_skips_one_of_two_calls_is_named(ranks, odd, others):
    script = "for 4; mpi_allreduce; mpi_barrier; end; step 4;"
    script += "".join(f"@{rank} mpi_allreduce;" for rank in range(ranks) if rank != odd) + "mpi_barrier; mpi_allreduce"
    job = trainrun(ranks, script, *HANG, status=None)
    assert f"rank {odd} called MPI_Barrier where {others} called MPI_Allreduce, as collective 9" in job.err
    check_blamed(odd)


@pytest.mark.parametrize("ranks, odd, others", SIZES)
def test_a_rank_that_skips_one_of_many_like_calls_is_named(ranks, odd, others):
    script = "for 9;" + "".join(f"#4 @{rank} mpi_allreduce;" for rank in range(ranks) if rank != odd) + "mpi_allreduce; end"
    job = trainrun(ranks, script, status=1)
    assert f"{others} called MPI_Allreduce, as collective 10; rank {odd} never reached it" in job.err
    assert f"rank {odd} may have skipped one: what rank 0 called in step 4, it called in step 5" in job.err
    assert only_trial().record["failure"]["rank"] == odd


@pytest.mark.parametrize("flags, odd, call", [
    ((),  "mpi_barrier", "MPI_Barrier"), (("--no-mpi-spans",), "barrier", "train_barrier")])
def test_the_librarys_collectives_are_in_the_same_sequence(flags, odd, call):
    job = trainrun(3, f"for 9; #4 @1 {odd}; allreduce; end", *HANG, *flags, status=124)
    assert f"rank 1 called {call} where ranks 0,2 called train_allreduce, as collective 5" in job.err
    check_blamed(1)


def test_it_works_under_the_users_own_mpirun():
    mpirun(3, "for 9; #4 @1 barrier; mpi_allreduce; end", TRAINRUN, *HANG, status=124)
    check_blamed(1)


def test_a_part_of_the_ranks_has_its_own_sequence_and_only_the_cause_is_named():
    job = trainrun(4, "context; mpi_group 0,1; for 9; #4 @3 sleep 999; mpi_allreduce; mpi_barrier; end", *HANG, status=124)
    assert "rank 1 called MPI_Allreduce, as collective 5 of ranks 1,3; rank 3 never reached it" in job.err
    assert "suspect: rank 3" in job.err


def test_ranks_that_wait_for_each_other_on_different_communicators_are_a_mismatch():
    job = trainrun(3, "context; mpi_group 0,0,1; for 9; #4 @1 mpi_barrier; mpi_allreduce; mpi_barrier; end", *HANG, status=124)
    assert "rank 0 called MPI_Allreduce, as collective 5 of ranks 0-1; rank 1 never reached it" in job.err
    assert "ranks 1-2 called MPI_Barrier, as collective 6; rank 0 never reached it" in job.err
    assert only_trial().record["failure"]["kind"] == "mismatch"


@pytest.mark.parametrize("between_tests", ["spin", "sleep", "work"])
def test_a_nonblocking_collective_is_recorded(between_tests):
    job = trainrun(3, f"for 9; #4 @2 sleep 99; mpi_poll {between_tests}; end", "--hang-timeout", 2, status=124)
    assert "ranks 0-1 called MPI_Ibarrier, as nonblocking collective 5; rank 2 never reached it" in job.err
    assert only_trial().record["failure"]["rank"] == 2


def test_of_two_ranks_outside_mpi_the_one_that_polls_is_not_the_suspect():
    trainrun(2, "for 9; #4 @1 sleep 99; mpi_poll work; end", "--hang-timeout", 2, status=124)
    assert only_trial().record["failure"]["rank"] == 1


def test_with_no_timeout_the_warning_names_it_and_the_job_is_left_alone():
    job = start(3, "for 9; #4 @1 barrier; mpi_allreduce; end")
    wait_until(lambda: "rank 1 called train_barrier where ranks 0,2 called MPI_Allreduce" in job.err)
    assert job.process.poll() is None


def need_eager_broadcasts():
    if WITH_MPICH:
        pytest.skip("in MPICH, the root of a broadcast waits for the others")


@pytest.mark.parametrize("step", [3, 90])
def test_a_mismatch_that_all_got_past_is_not_blamed_for_a_later_hang(step):
    need_eager_broadcasts()
    job = trainrun(3, f"context; mpi_bcast 0,0,2; for 99; #{step} @1 sleep 999; mpi_barrier; end", *HANG, status=124)
    failure = only_trial().record["failure"]
    assert (failure["kind"], failure["rank"]) == ("hang", 1) and "rank 1 never reached it" in job.err and "rank 2 " in job.err


def test_threads_that_come_and_go_keep_one_sequence():
    job = trainrun(2, "for 99; #90 @1 sleep 999; mpi_brief_thread; end", *HANG, status=124)
    assert "rank 0 called MPI_Barrier, as collective 91; rank 1 never reached it" in job.err


@pytest.mark.parametrize("later, said", [
    (3, "rank 2 called MPI_Bcast with root 2 where ranks 0-1 called MPI_Bcast with root 0, as collective 2"),
    (99, "rank 2 made other collectives than ranks 0-1, before collective 71")])
def test_a_job_that_gets_away_with_it_is_warned(later, said):
    need_eager_broadcasts()
    job = trainrun(3, f"context; mpi_barrier; mpi_bcast 0,0,2; for {later}; mpi_barrier; end")
    assert f"warning: the results may be wrong: {said}" in job.err and only_trial().record["status"] == "finished"


@pytest.mark.parametrize("bindings", ["mpi", "mpi_f08"])
def test_fortran_needs_no_change(bindings):
    program = BUILD / "tests/mismatch_fortran"
    if WITH_MPICH and bindings == "mpi_f08" or cached("CMAKE_Fortran_COMPILER") == "NOTFOUND":
        pytest.skip("this build has no Fortran bindings whose calls can be seen")
    need(program.exists(), "gfortran", f"{TEST_PACKAGES}, and build afresh")
    job = run(TRAINRUN, "-n", 3, *HANG, program, bindings, status=None)
    assert "rank 1 called MPI_Reduce with root 1 where ranks 0,2 called MPI_Reduce with root 0, as collective 7" in job.err
    assert "MPI_Reduce with count 2 of MPI_DOUBLE_PRECISION and root 1" in only_trial().text("error.txt")


@pytest.mark.parametrize("ranks", [size for size, _, _ in SIZES])
@pytest.mark.parametrize("body", ["mpi_medley; allreduce; mpi_dup; poll 0", "mpi_threads; barrier"])
def test_a_healthy_job_is_not_accused(ranks, body):
    steps = 8 if ranks == 2 else 2
    job = trainrun(ranks, f"for {steps}; {body}; end", "--quiet")
    assert job.err == ""
    job = trainrun(ranks, f"for {steps}; {body}; end; @1 sleep 999; mpi_barrier", "--storage", "hung",
                   "--hang-timeout", 5, status=124)
    failure = only_trial("hung").record["failure"]
    assert (failure["kind"], failure["rank"]) == ("hang", 1) and " where " not in job.err


def test_trials_that_share_a_world_are_not_compared():
    script = "mpi multiple; split 0,0,1,1; @0 barrier; @1 barrier; mpi_barrier; allreduce; mpi_finalize"
    assert trainrun(4, script, "--quiet").err == ""


def test_a_rank_that_fails_after_leaving_the_others_way_has_just_failed():
    need_eager_broadcasts()
    job = trainrun(3, "for 9; #4 @1 mpi_bcast 1; #4 @1 exit 3; barrier; end", status=3)
    check_blamed(1, "exit")
    assert "rank 1 called MPI_Bcast where ranks 0,2 called train_barrier" in job.err


def test_each_wrapped_call_has_the_arguments_that_mpi_declares():
    Path("header.c").write_text("#include <mpi.h>\n")
    header = run(cached("MPI_C_COMPILER"), "-E", "header.c").out
    source = (SOURCE / "src/mpi_spans/wrapped_calls.h").read_text()
    calls = re.findall(r"^(COLLECTIVE|CALL|POLL)\((\w+), (\w+), (\d+)(.*)\)$", source, re.MULTILINE)
    assert len(calls) > 70
    for kind, name, fortran, count, rest in calls:
        declared = dict(zip("abcdefghijkl", re.search(rf"\bint MPI_{name}\s*\(([^)]*)\)", header)[1].split(",")))
        assert (fortran, int(count)) == (name.lower(), len(declared))
        expected = [(letter, r"MPI_Comm \w") for letter in re.findall(r"comm = (\w)", rest)]
        expected += [(letter, "int root") for letter in re.findall(r"ROOTED\((\w)", rest)]
        for items, of in re.findall(r"SIZED\w*\((\w), (\w)", rest):
            expected += [(items, r"int \w*count$"), (of, r"MPI_Datatype \w")]
        expected += [(rest[-1], r"int \*(flag|outcount)")] if kind == "POLL" else []
        assert all(re.search(pattern, declared[letter]) for letter, pattern in expected), name
