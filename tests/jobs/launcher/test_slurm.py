"""Under a real Slurm, on simulated hosts."""
import os
import shlex
from pathlib import Path

import pytest
from harness import SCRIPT, SOURCE, TRAINRUN, WITH_MPICH, lines_of, run, slurm
from trial_files import all_trials, only_trial

SRUN = "srun --mpi=pmi2" if WITH_MPICH else "srun --mpi=pmix"

UNTIL = ('await() { for _ in $(seq 900); do eval "$1" && return; sleep 0.1; done; '
         'echo "timed out: $1"; cat slurm-*.out; exit 1; }\n')


def in_slurm(text, **options):
    return run(*slurm(2), "bash", "-ec", UNTIL + text, env={"PATH": f"{TRAINRUN.parent}:{os.environ['PATH']}"},
               timeout=200, **options)


def script(text):
    return shlex.join([str(SCRIPT), *lines_of(text)])


@pytest.mark.parametrize("launch", ["trainrun", "trainrun --starter mpirun", f"{SRUN} trainrun", SRUN])
def test_a_job_fills_its_allocation(launch):
    job = in_slurm(f"salloc -Q -N 2 --ntasks-per-node 2 {launch} " + script("describe; for 5; log a 0,1,2,3; end"))
    assert [(o["host"], o["local_rank"]) for o in job.objects()] == [("node0", 0), ("node0", 1), ("node1", 0), ("node1", 1)]
    only_trial().check_whole("a", [(step, 1.5) for step in range(5)])
    assert only_trial().record["status"] == "finished" and only_trial().record["slurm_job_id"] == "1"


@pytest.mark.parametrize("launch", ["trainrun", f"{SRUN} trainrun"])
def test_a_crash_is_blamed(launch):
    in_slurm(f"salloc -Q -N 2 -n 3 {launch} " + script("for 9; log a 1; #4 @2 crash; barrier; end"),
             status=139 if launch == "trainrun" else None)  # on the outside, srun picks the status
    failure = only_trial().record["failure"]
    assert (failure["rank"], failure["host"], failure["step"]) == (2, "node1", 4)


SLOW_SAVE = script("for 100; log loss step; first #50 touch ready; first #50 await signalled; first #50 sleep 1.5; poll 5; end")
BATCH = f"sbatch -Q -N 2 -n 2 {SOURCE}/examples/requeue.sbatch"


def check_saved_then_finished():
    trial = only_trial()
    first, second = trial.record["attempts"]
    assert (first["status"], second["status"], second["first_step"]) == ("preempted", "finished", 51)
    trial.check_whole("loss", [(step, step) for step in range(100)])


def test_a_save_outlives_scancel():
    in_slurm(f"""{BATCH} --trial t {SLOW_SAVE}
        await '[ -e ready ]'; scancel 1; touch signalled; await '[ -z "$(squeue -h)" ]'
        grep 'preempted; to continue: trainrun --resume-from' slurm-1.out
        {BATCH} --trial t {SLOW_SAVE}; await '[ -z "$(squeue -h)" ]'""")
    check_saved_then_finished()


# Slurm holds a requeued job for two minutes unless told otherwise.
RERUN = ("""await '[ "$(squeue -h -o %T)" != PENDING ] || { sleep 2; scontrol update job=1 StartTime=now; }; """
         """[ -z "$(squeue -h)" ]'""")


def test_a_save_outlives_a_requeue_and_the_job_finds_its_trial_again():
    in_slurm(f"{BATCH} {SLOW_SAVE}; await '[ -e ready ]'; scontrol requeue 1; touch signalled; {RERUN}")
    check_saved_then_finished()


def test_the_batch_script_requeues_itself_near_the_time_limit():
    text = script("for 400; log loss step; first sleep 0.1; first poll 0; end")
    in_slurm(f"sbatch -Q -N 2 -n 2 --time 2 {SOURCE}/examples/requeue.sbatch --grace 112 {text}; {RERUN}")
    assert [attempt["status"] for attempt in only_trial().record["attempts"]] == ["preempted", "finished"]
    assert "for reason 2" in Path("slurm-1.out").read_text()
    only_trial().check_whole("loss", [(step, step) for step in range(400)])


def test_a_sweep_spreads_over_the_allocation():
    Path("sweep.json").write_text('{"space": {"x": {"grid": [1, 2, 3, 4]}}}')
    in_slurm("salloc -Q -N 2 --ntasks-per-node 2 trainrun --sweep sweep.json -n 2 " + script("report score"))
    assert [trial.curve("score") for trial in all_trials()] == [[(0, x + 0.5)] for x in (1, 2, 3, 4)]
    assert [[rank["host"] for rank in trial.record["ranks"]] for trial in all_trials()[:2]] == [["node0"] * 2, ["node1"] * 2]
