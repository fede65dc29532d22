"""Long runs as chains of jobs, under a real Slurm."""
from pathlib import Path

import pytest
from slurm_jobs import SRUN, executable, in_slurm, script
from trial_files import all_trials, only_trial

pytestmark = [pytest.mark.slow, pytest.mark.about("memory")]

# Each slot is preempted after ten steps of its own.
SLOTS = "".join(f"#{step} raise 10; #{step} sleep 1;" for step in (9, 19, 29))
TRAINING = script(f"for 35; log loss step; {SLOTS} poll 0; end")
IDLE = """await '[ -z "$(squeue -h)" ]'"""


def check_one_unbroken_trial():
    trial = only_trial()
    trial.check_whole("loss", [(step, step) for step in range(35)])
    assert [attempt["status"] for attempt in trial.record["attempts"]] == ["preempted"] * 3 + ["finished"]


def test_a_script_that_submits_itself_makes_one_trial():
    executable("slot", f"trainrun --resume-same {TRAINING}\n[ $? != 75 ] || {{ sbatch -Q -n2 slot; sleep 2; }}")
    in_slurm(f"sbatch -Q -n2 slot; {IDLE}; sbatch -Q -n2 slot; {IDLE}")
    check_one_unbroken_trial()
    assert "has already finished" in Path("slurm-5.out").read_text()


def test_so_do_jobs_that_are_chained_by_dependencies():
    executable("slot", f"trainrun --resume-same {TRAINING}")
    in_slurm(f"sbatch -Q -n2 slot; for job in 1 2 3 4; do sbatch -Q -n2 --dependency=afterany:$job slot; done; {IDLE}")
    check_one_unbroken_trial()
    assert "has already finished" in Path("slurm-5.out").read_text()


def test_the_tasks_of_an_array_share_a_trial_only_by_its_name():
    executable("slot", f'trainrun --resume-same "$@" {TRAINING}')
    in_slurm(f"""sbatch -Q -n1 --array=1-2%1 -o apart-%a.out slot --storage apart; {IDLE}
        sbatch -Q -n1 --array=1-4%1 slot --trial long; {IDLE}""")
    check_one_unbroken_trial()
    first, second = sorted(all_trials("apart"), key=lambda trial: trial.record["created"])
    assert len(first.record["attempts"]) == len(second.record["attempts"]) == 1
    said = Path("apart-2.out").read_text()
    assert f"{first.path} matches, and is preempted" in said and f"give --trial {first.record['name']}" in said


def test_the_trial_of_a_requeued_job_waits_for_it():
    executable("slot", f'"$@" --resume-same {TRAINING}\n[ $SLURM_JOB_ID != 1 ] || {{ scontrol requeue 1; sleep 99; }}')
    in_slurm(f"""sbatch -Q -n1 slot trainrun
        await '[ -e slurm-1.out ] && [ "$(squeue -h -j 1 -o %T)" = PENDING ]'
        sbatch -Q -n1 slot {SRUN} trainrun; await '[ "$(squeue -h -o %i)" = 1 ]'
        sbatch -Q -n1 slot trainrun; await '[ "$(squeue -h -o %i)" = 1 ]'""")
    assert {trial.record["job_id"]: len(trial.record["attempts"]) for trial in all_trials()} == {"1": 1, "3": 2}
    assert "matches, but job 1 has been requeued" in Path("slurm-2.out").read_text()
