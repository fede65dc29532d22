"""Many threads at once. CI also runs these under ThreadSanitizer."""
import pytest
from harness import *
from trial_files import *


@pytest.mark.parametrize("ranks", [1, 2])
def test_racing_threads_get_one_context(ranks):
    job = trainrun(ranks, "race")
    assert job.out.count("32 threads agree") == ranks
    assert only_trial().curve("calls") == [(0, 32000 * ranks)]


@pytest.mark.parametrize("level", ["funneled", "multiple"])
def test_values_that_race_with_steps_are_counted_once(level):
    trainrun(2, f"mpi {level}; threads; mpi_finalize")
    assert sum(value for _, value in only_trial().curve("ones")) == 2 * 4 * 50000


def test_thousands_of_short_threads_share_a_few_buffers():
    job = alone("brief_thread; peak; for 3000; brief_thread; end; peak")
    before, after = (int(line.split()[1]) for line in job.out.splitlines())
    assert len(only_trial().curve("ones")) == 3000 and after - before < 40
