"""Under a real Slurm, on simulated hosts."""
import json
from pathlib import Path

import pytest
from harness import SOURCE, WITH_MPICH
from slurm_jobs import SRUN, executable, in_slurm, script
from trial_files import all_trials, only_trial

pytestmark = [pytest.mark.slow, pytest.mark.about("memory", "mpi")]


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


@pytest.mark.parametrize("launch", ["srun trainrun", "trainrun --max-restarts 1 --mpi-arg=--mpi=none", "srun"])
def test_an_srun_that_the_mpi_cannot_talk_to_is_explained(launch):
    if WITH_MPICH and launch == "srun":
        pytest.skip("MPICH then runs each task as a trial of its own")
    job = in_slurm(f"salloc -Q -N 2 -n 2 {launch} " + script("context"), status=1)
    assert f"Give srun {SRUN.split()[1]}, or leave srun out" in job.err
    assert "MPI_Abort" not in job.err and "restart 1" not in job.err


def test_the_error_of_srun_is_told_and_not_its_note():
    job = in_slurm("salloc -Q -N 2 -n 2 trainrun --starter srun --mpi-arg=--gres=gpu:3 true", status=None)
    assert "srun could not start the ranks: srun: error: " in job.err and job.status == 69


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


@pytest.mark.parametrize("flags, text, attempts, cause", [
    ("--guard loss", "for 9; log loss 1; #5 log loss nan; end", 2, "a restart cannot help"),
    ("--set lr=fast", "param double lr; exit 1", 1, "must be a number")], ids=["nan", "setting"])
def test_the_batch_script_does_not_requeue_a_failure_that_would_repeat(flags, text, attempts, cause):
    in_slurm(f"""{BATCH} {flags} {script(text)}; await '[ -z "$(squeue -h)" ]'""")
    assert len(only_trial().record["attempts"]) == attempts and cause in Path("slurm-1.out").read_text()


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


def described(job):
    lines = [json.loads(line[line.index("{"):]) for line in job.out.splitlines() if '{"launched"' in line]
    return [(o["rank"], o["size"], o["host"], o["local_rank"]) for o in sorted(lines, key=lambda o: o["rank"])]


FOUR = [(0, 4, "node0", 0), (1, 4, "node0", 1), (2, 4, "node1", 0), (3, 4, "node1", 1)]


@pytest.mark.parametrize("shell, launch", [
    ("", "trainrun"), ("", f"{SRUN} trainrun"),
    ("srun -n1 -N1 --pty ./shell", "trainrun"), ("srun -n1 -N1 --mpi=pmi2 --pty ./shell", "trainrun -n 4 --starter srun"),
])
def test_a_job_starts_from_an_interactive_shell(shell, launch):
    executable("shell", f"{launch} {script('describe')}; echo status $?")
    job = in_slurm(f"script -qec 'SHELL=$PWD/shell salloc -Q -N2 -n4 {shell}' /dev/null", env={"SHELL": "/bin/sh"})
    assert described(job) == FOUR and "status 0" in job.out and only_trial().record["status"] == "finished"


def test_a_heterogeneous_job_is_used_whole_or_says_that_it_is_not():
    executable("both", f"trainrun --starter srun {script('describe')} && trainrun --starter srun -n 1 true")
    # Only the backfill scheduler starts such a job.
    job = in_slurm("salloc -Q -N1 -n1 : -N1 -n2 ./both", env={"FAKESLURM_CONF": "SchedulerParameters=bf_interval=1"})
    assert described(job) == [(0, 3, "node0", 0), (1, 3, "node1", 0), (2, 3, "node1", 1)]
    assert job.err.count("only the first of this job's 2 components is used, as -n is not their 3 tasks") == 1


@pytest.mark.parametrize("default, flags, chosen", [
    ("none", "--starter srun", "--mpi=pmi2" if WITH_MPICH else "--mpi=pmix"),
    ("none", "--mpi-arg=--mpi=pmi2", "--mpi=pmi2"),
    ("none", "--starter srun --mpirun mpirun.mpich", "--mpi=pmi2"),
    ("cray_shasta", "--starter srun --mpirun absent", ""),
    ("pmi2", "--starter srun --mpirun mpirun.openmpi", "--mpi=pmix"),
])
def test_srun_is_given_the_interface_that_the_mpi_or_the_site_wants(default, flags, chosen):
    job = in_slurm(f"salloc -Q -n2 trainrun --dry-run {flags} true", env={"FAKESLURM_CONF": f"MpiDefault={default}"})
    command = job.out.splitlines()[0].split()
    assert command[1].endswith("/srun") and " ".join(word for word in command if "--mpi=" in word) == chosen


GPUS = {"FAKESLURM_GPUS": 2}


@pytest.mark.parametrize("request_, flags", [("--gpus-per-task=1", ""), ("--gpus=4", "--gpus-per-rank 1"),
                                             ("--gres=gpu:2", "--gpus-per-rank 1")])
def test_four_concurrent_trials_get_four_gpus(request_, flags):
    Path("sweep.json").write_text('{"space": {"x": {"grid": [1, 2, 3, 4]}}}')
    executable("trial", 'mktemp "has.$(hostname).$CUDA_VISIBLE_DEVICES.XXX"; '
                        'until [ $(ls has.* | wc -l) = 4 ]; do sleep 0.1; done')
    in_slurm(f"salloc -Q -N2 -n4 {request_} trainrun --starter srun --sweep sweep.json {flags} ./trial", env=GPUS)
    assert sorted(path.stem for path in Path().glob("has.*")) == ["has.node0.0", "has.node0.1", "has.node1.0", "has.node1.1"]


def test_gpus_that_slurm_has_given_to_each_task_are_kept():
    job = in_slurm("salloc -Q -N2 -n4 --gpus-per-task=1 trainrun --starter srun --gpus-per-rank 1 "
                   "sh -c 'echo $RANK $CUDA_VISIBLE_DEVICES $GROUP_RANK $MASTER_ADDR'", env=GPUS)
    assert sorted(job.out.splitlines()) == ["0 0 0 node0", "1 1 0 node0", "2 0 1 node0", "3 1 1 node0"]


def test_the_last_task_of_an_array_requeues_only_itself():
    executable("trainrun", 'echo >>"runs.$SLURM_ARRAY_TASK_ID"; [ "$SLURM_ARRAY_TASK_ID" = 1 ] || exit 75; sleep 100')
    job = in_slurm(f"""PATH=$PWD:$PATH sbatch -Q -n1 --array=1-2 {SOURCE}/examples/requeue.sbatch
        await '[ -e runs.1 ] && [ -e runs.2 ] && [ "$(squeue -h -j 1_2 -o %T)" != RUNNING ]'
        await '[ "$(squeue -h -j 1_2 -o %T)" != COMPLETING ]'; squeue -h -r -o '%i %T'""")
    assert sorted(job.out.splitlines()) == ["1_1 RUNNING", "1_2 PENDING"]
