"""The rest of a data-parallel loop: shares, the data order, their collectives, and merged values."""
import math
import re

import pytest
from harness import LAST, MAX, MEAN, MIN, SANITIZERS, SUM, alone, mpirun, start, trainrun
from trial_files import only_trial

LARGEST = 2**63 - 1
GEOMETRIC_MEAN = 5


def merged(job, rank):
    return [float(line.split()[3]) for line in job.out.splitlines() if line.startswith(f"merged {rank} ")]


def errors(job, rank):
    return [line.split(" ", 3)[3] for line in job.out.splitlines() if line.startswith(f"status {rank} ")]


def test_shares_are_contiguous_and_the_first_are_the_larger():
    cases = [(count, parts) for count in (0, 1, 5, 14, LARGEST) for parts in (1, 3, 7)]
    job = alone("".join(f"shard {count} {part} {parts};" for count, parts in cases for part in range(parts)))
    expected = []
    for count, parts in cases:
        extents = [(count - part + parts - 1) // parts for part in range(parts)]
        expected += [f"shard {sum(extents[:part])} {extents[part]}" for part in range(parts)]
    assert job.out.splitlines() == expected and not job.err


def test_the_data_order_never_changes():
    job = alone(f"samples 0 10 0 1 2 3 4 5 6 7 8 9; samples 0 10 10 11 12 13 14 15 16 17 18 19; samples 5 1 0 {LARGEST};"
                f"samples 42 60000 0 1 59999 60000 {LARGEST}; samples {2**64 - 1} {LARGEST} 0 {LARGEST - 1} {LARGEST}")
    assert job.out.splitlines() == [
        "samples 2 8 6 0 7 9 1 4 3 5",
        "samples 1 2 6 8 7 5 4 3 9 0",
        "samples 0 0",
        "samples 27063 4458 48574 53618 27509",
        "samples 7504306270701758772 2854644620980986576 2542489791340882414"]


def test_a_share_or_a_sample_that_does_not_exist():
    job = alone("shard -1 0 1; shard 5 2 2; shard 5 -1 2; shard 5 0 0")
    assert job.out == "shard 0 0\n" * 4 and "train_shard: there is no part 0 of 1, of -1 things" in job.err
    job = alone("samples 1 5 -1; samples 1 0 0; samples 1 -4 0")
    assert job.out == "samples -1\n" * 3 and "there is no position -1 in a shuffle of 5 samples" in job.err


@pytest.mark.parametrize("ranks", [1, 2, 5])
def test_arrays_of_every_size_are_gathered_and_reduced(ranks):
    # At 5 * 2**16 + 2, only the first shares have one more piece.
    counts = [0, 1, 3, 4096, 4099, 5 * 2**16 + 2]
    lines = [f"allgather {count} {item}" for count in counts for item in (1, 12)]
    lines += [f"reduce_scatter {how} {count}" for count in counts for how in (MEAN, SUM, MIN, MAX, LAST)]
    lines += [f"mean {count}" for count in (0, 7, 2**21 + 3)]
    job = trainrun(ranks, ";".join(lines) + "; allgather 0 4 1; reduce_scatter 0 0 1")
    assert job.out.count(" right\n") == ranks * (len(lines) + 2), job.out + job.err


@pytest.mark.parametrize("how", [MIN, MAX])
def test_the_least_and_the_greatest_keep_any_rank_s_nan(how):
    job = trainrun(3, "".join(f"allreduce {how} {values};" for values in ("nan,1,2", "1,nan,2", "1,2,nan", "inf,inf,inf"))
                   + f"scatter_nans {how} 100; scatter_nans {how} 200000")
    assert job.out.count("reduced nan nan") == 9 and job.out.count("reduced inf inf") == 3 and job.out.count(" right\n") == 6


@pytest.mark.skipif(bool(SANITIZERS), reason="needs a build without sanitizers")
@pytest.mark.slow
@pytest.mark.alone  # 4 GiB that a virtual machine must first get from its host take ten times as long
@pytest.mark.about("mpi")
def test_more_items_than_an_int_can_count_are_gathered():
    assert start(2, f"allgather {2**31 + 4099} 1").wait(timeout=300).out.count("allgather right") == 2


def test_a_bad_argument_on_one_rank_fails_the_call_on_all():
    cases = {"allgather 5 4 0,0,1": "rank 2: train_allgather: the data is NULL",
             "allgather 5,6,5 4": "train_allgather: the ranks gave different counts, from 5 to 6",
             "allgather 5 4,4,8": "train_allgather: the ranks gave different sizes of an item, from 4 to 8",
             "allgather 5,-1,5 4": "rank 1: train_allgather: no array has -1 items of 4 bytes",
             "allgather 5 0": "train_allgather: no array has 5 items of 0 bytes",
             "allgather 5 -1": f"train_allgather: no array has 5 items of {2**64 - 1} bytes",
             "reduce_scatter 0 9999 0,1,0": "rank 1: train_reduce_scatter_float: the data is NULL",
             "reduce_scatter 0,0,1 9": "train_reduce_scatter_float: the ranks gave different reductions, from 0 to 1",
             "reduce_scatter 1,5,1 9": "rank 1: 5 is not a reduction that train_reduce_scatter_float can do",
             "@0 merged a; @1 merged -; @2 merged a": "rank 1: train_allreduce_metric: the name or the value is NULL",
             "@0 merged a; @1 merged a; @2 merged a null": "rank 2: train_allreduce_metric: the name or the value is NULL",
             "@0 merged a; @1 merged a; @2 merged b": "train_allreduce_metric: the ranks gave different names",
             "merged step": '"step" is a key of every row and cannot name a metric',
             "step 1,1,3; log a 1; merged a":
                 'train_allreduce_metric: the ranks that logged "a" are in different steps, from 1 to 3'}
    job = trainrun(3, "".join(f"{script}; status;" for script in cases) + "allgather 5 4; finalize; allgather 5 4; status")
    for rank in range(3):
        assert errors(job, rank) == [*cases.values(), "train_allgather was called after train_finalize"]
    assert job.out.count("right") == 3 and all(map(math.isnan, merged(job, 0)))


def test_a_mean_with_no_data_on_one_rank_hangs_nobody():
    assert trainrun(2, f"mean {2**20 + 3} 0,1; barrier").out == "mean WRONG\n"


@pytest.mark.parametrize("ranks, level", [(1, "multiple"), (5, "multiple"), (3, "funneled")])
def test_a_merged_value_has_the_digits_of_the_row_on_every_rank(ranks, level):
    hows = [MEAN, SUM, MIN, MAX, LAST, GEOMETRIC_MEAN]
    job = trainrun(ranks, f"mpi {level};" + "".join(f"reduce m{how} {how};" for how in hows) + "for 20;"
                   + "".join(f"log m{how} mix 1,2.5,3; log m{how} 0.3,0.7; merged m{how};" for how in hows)
                   + "end; finalize; mpi_finalize")
    rows = [row[f"m{how}"] for row in only_trial().lines() for how in hows]
    assert len(rows) == 120 and all(merged(job, rank) == rows for rank in range(ranks))


def test_a_merged_value_counts_all_of_this_step_and_nothing_else():
    job = trainrun(3, f"""@1 reduce a {SUM}; @2 reduce a {MAX}; reduce ones {SUM}; log a 1000; step 1; merged a; merged never;
                          log a 1,2,3; flush; merged a; @2 log a 10; save; event a 500 7; merged a;
                          brief_thread; log ones 1; flush; brief_thread; merged ones;
                          log w 5 0; merged w; @0 log w 1 3; @1 log w 5 1; merged w;
                          log_many 40000; merged a; @1 step 2; @1 log b 4; merged b""")
    for rank in range(3):
        assert list(map(str, merged(job, rank))) == ["nan", "nan", "6.0", "16.0", "9.0", "nan", "2.0", "16.0", "4.0"]


def test_the_program_s_communicator_is_its_own():
    job = mpirun(3, "log loss 1; flush; own_comm")
    assert sorted(job.out.splitlines()) == [f"launched {rank} is {rank} of 3 and heard {(rank - 1) % 3}" for rank in range(3)]


def test_a_part_of_the_ranks_and_an_inert_one():
    job = trainrun(3, "mpi multiple; split -1,0,0; own_comm; allgather 7 2; reduce_scatter 0 9000;"
                      "log a 9,1,2; merged a; finalize; mpi_finalize")
    assert sorted(re.findall("launched.*", job.out)) == [
        "launched 0 is 0 of 1 and heard 0", "launched 1 is 1 of 2 and heard 0", "launched 2 is 0 of 2 and heard 1"]
    assert job.out.count(" right\n") == 6
    assert math.isnan(*merged(job, 0)) and merged(job, 1) == merged(job, 2) == [1.5]


def test_a_report_names_the_call_that_a_rank_waits_in():
    job = trainrun(4, "for 3; log a 1; barrier; end; @0 allgather 4 4; @1 reduce_scatter 0 4; @2 merged a; @3 sleep 60",
                   "--hang-timeout", 1, status=None)
    for rank, call in enumerate(["train_allgather", "train_reduce_scatter", "train_allreduce_metric"]):
        assert f"rank {rank}: waiting in {call}, in step 2" in job.err
