"""Many threads at once. CI also runs these under ThreadSanitizer."""
import pytest
from harness import alone, trainrun
from trial_files import only_trial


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


@pytest.mark.parametrize("seed", range(6))
def test_a_random_schedule_gives_what_a_plain_merge_does(seed):
    level = ["multiple", "funneled"][seed % 2]
    job = trainrun(1 + seed % 4, f"mpi {level}; random {seed}; mpi_finalize")
    logged = {}
    for _, step, name, value, weight in map(str.split, job.out.splitlines()):
        logged.setdefault((int(step), name), []).append((int(value), int(weight)))

    def reduced(name, calls):
        values = [value for value, _ in calls]
        mean = sum(value * weight for value, weight in calls) / sum(weight for _, weight in calls)
        return [mean, sum(values), min(values), max(values)][int(name[1:]) % 4]

    assert len(logged) > 100
    for name in {name for _, name in logged}:
        expected = sorted((step, reduced(name, calls)) for (step, each), calls in logged.items() if each == name)
        assert only_trial().column(name) == [(step, pytest.approx(value, abs=1e-9)) for step, value in expected]
