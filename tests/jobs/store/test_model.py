"""Random sequences of what users do to trials, checked against a model after each."""
import json
import os
import random
import shutil
import signal
from pathlib import Path

import pytest
from harness import MPIRUN, SCRIPT, TRAINCTL, TRAINRUN, Job, cluster, run, start, wait_until
from trial_files import Trial, all_trials

pytestmark = [pytest.mark.slow, pytest.mark.about("memory")]

SEEDS = range(int(os.environ.get("TEST_MODEL_SEEDS", 3)))
ACTIONS = 18
VALUES = {6: 5, 13: 2, 20: 8, 27: 4, 34: 1, 41: 6, 48: 3}
RETENTION = "--keep", 1, "--keep-by", "val:min"
# Each working directory has a ./prog. The second is a copy of the first project, and the third another project.
PROJECTS = {"home": "one", "moved": "one", "other": "two"}
# No scheduler, plain jobs, and tasks of arrays: a job's id and its index.
JOBS = [(None, None)] * 3 + [("1", None), ("2", None), ("3", "1"), ("4", "2"), ("5", "1")]


def script(length):
    """Each row has the parameter x, under that name."""
    scores = "".join(f"#{step} log val {value};" for step, value in VALUES.items())
    return f"for {length}; report x; {scores} sleep 0.004; save_every 10; poll 0; end"


def variables_of(scheduler, job, index):
    names = {"slurm": ("SLURM_JOB_ID", "SLURM_ARRAY_TASK_ID"), "pbs": ("PBS_JOBID", "PBS_ARRAY_INDEX")}[scheduler]
    return {name: value for name, value in zip(names, (job, index)) if value}


def executable(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path.resolve()


def contents(trial):
    return {path: path.read_bytes() for path in trial.path.rglob("*") if path.is_file()}


def rows_of(trial):
    """A kill may leave the last line torn."""
    path = trial.path / "result.json"
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def next_steps(trial):
    return {name: json.loads(trial.text(f"{name}/.manifest.json"))["next_step"] for name in trial.checkpoints}


def check_rows_belong_to_their_attempts(trial):
    attempts = [attempt for attempt in trial.record["attempts"] if "first_step" in attempt]
    for row in rows_of(trial):
        if "x" in row:
            writer = [attempt for attempt in attempts if attempt["first_step"] <= row["step"]][-1]
            assert row["x"] == writer["params"]["x"] and not writer.get("took_no_step"), row
            assert writer is not attempts[-1] or trial.params["x"] == row["x"]


def check_best_exists(trial):
    existing = set(next_steps(trial).values())
    ever = sorted({row["step"] + 1 for row in rows_of(trial) if "checkpoint_dir_name" in row} | existing)
    scores = {end: [value for step, value in VALUES.items() if begin <= step < end][-1:]
              for begin, end in zip([0, *ever], ever) if end <= max(existing, default=0)}
    if any(scores.values()):
        assert min(score for end, score in scores.items() if score and end in existing) == min(filter(None, scores.values()))


class Model:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.own = {}  # by path: the x and the length that the trial last trained with
        self.made_under = {}  # by a checkpoint's path: the same
        self.copies = set()
        self.place = {}  # by path: the working directory in which it last trained
        self.job = {}  # by path: the job that last began an attempt, and the array index that it has had
        self.scheduler = self.random.choice(["slurm", "pbs"])
        self.storage = Path("train_results").resolve()
        for place, project in PROJECTS.items():
            Path(place).mkdir()
            executable(Path(place, "prog"), f'# {project}\nexec {SCRIPT} "$@"')

    def pick(self):
        return Trial(self.random.choice(sorted(self.own)))

    def copy(self):
        source = self.pick().path
        copy = shutil.copytree(source, source.with_name(f"{source.name}.bak{len(self.copies)}"))
        self.copies.add(copy)
        for facts in self.own, self.place, self.job:
            facts[copy] = facts[source]
        self.made_under.update({copy / path.name: value for path, value in self.made_under.items() if path.parent == source})

    def repair(self):
        trial = self.pick()
        if (trial.path / "result.json").exists():
            (trial.path / "result.json").write_text("damage\n" + trial.text("result.json"))
        run(TRAINCTL, "repair", trial.path)

    def lack_the_mount(self):
        """The ranks find an empty disk at the storage's path."""
        cluster(1)
        trial = self.pick()
        starter = executable(Path("starter"), f"exec unshare --map-root-user --mount sh -c "
                                              f"'mount -t tmpfs none {self.storage} && exec {MPIRUN} \"$@\"' sh \"$@\"")
        before = rows_of(trial), trial.checkpoints
        job = run(TRAINRUN, "--resume-from", trial.path, "--mpirun", starter, "--set", f"x={self.own[trial.path][0]}",
                  status=None)
        if "has already finished" not in job.err:
            assert job.status == 1 and "does not see the trial" in job.err and trial.record["status"] == "failed"
            self.job[trial.path] = None, self.job[trial.path][1]
        assert (rows_of(trial), trial.checkpoints) == before

    def newest(self, paths, rank=lambda path: 0):
        return max(set(paths) - self.copies, key=lambda path: (rank(path), Trial(path).record["created"]), default=None)

    def plan(self, form, x, length, place, job, index):
        """Returns the flags, and the trial that they must continue, or None for a new one."""
        def is_this_job_s(path):
            return job is not None and self.job[path][0] == job

        ours = [path for path in self.own if PROJECTS[self.place[path]] == PROJECTS[place]]
        # Every trial was given an x, so a command with none takes no other job's.
        match = self.newest((path for path in ours if x in (None, self.own[path][0]) and length == self.own[path][1]
                             and (job is None or is_this_job_s(path) or (x and index in (None, self.job[path][1])))),
                            lambda path: (is_this_job_s(path), self.job[path][1] == index))
        if form == "--resume-same":
            return [form], match
        if form == "--resume":
            return [form], match or self.newest(path for path in ours if job is None or is_this_job_s(path))
        if form == "start":
            return [], None
        target = self.pick()
        by_path = target.path in self.copies or self.random.random() < 0.5
        return ["--resume-from", target.path if by_path else target.record["id"]], target.path

    def end(self, job, target, known):
        """Lets the job finish, or ends it after some steps."""
        ending, count = self.random.choice(["finish", "kill", "preempt"]), self.random.randrange(1, 25)
        first_step = max(next_steps(Trial(target)).values(), default=0) if target else 0
        attempts = len(Trial(target).record["attempts"]) if target else 0

        def has_stepped():
            trials = [trial for trial in all_trials() if trial.path == target or trial.path not in known]
            return job.process.poll() is not None or any(
                "first_step" in (trial.record["attempts"][attempts:] or [{}])[0]
                and any(row["step"] >= first_step + count for row in rows_of(trial)) for trial in trials)

        if ending != "finish":
            wait_until(has_stepped)
            job.kill_all() if ending == "kill" else job.signal(signal.SIGTERM)
        assert job.wait(None).status in (0, 75, -signal.SIGKILL, -signal.SIGTERM), job.err
        return first_step

    def launch(self, form):
        x = self.random.choice([1, 2, 3] + [None] * bool(self.own and form not in ("start", "--resume-same")))
        length = self.random.choice([30, 50])
        place, (job_id, index) = self.random.choice(["home", *PROJECTS]), self.random.choice(JOBS)
        flags, target = self.plan(form, x, length, place, job_id, index)
        if not x and not target:
            return
        flags += ["--storage", self.storage, *["--set", f"x={x}"] * bool(x)]
        if form == "no program":
            length, place = self.own[target][1], self.place[target]
        wanted = x or self.own[target][0], length
        before = {trial.path: contents(trial) for trial in all_trials()}

        options = {"cwd": place, "env": variables_of(self.scheduler, job_id, index)}
        job = (Job(TRAINRUN, *flags, **options) if form == "no program"
               else start(1, script(length), *flags, *RETENTION, program="./prog", **options))
        first_step = self.end(job, target, before)

        new = {trial.path for trial in all_trials()} - set(before)
        assert len(new) == (target is None), job.err
        trial = Trial(target or new.pop())
        assert all(contents(Trial(path)) == files for path, files in before.items() if path != trial.path)
        assert max(next_steps(trial).values(), default=0) >= first_step
        assert all(value == wanted for path, value in self.made_under.items() if not path.exists())
        self.made_under = {path: value for path, value in self.made_under.items() if path.exists()}
        for name in trial.checkpoints:
            self.made_under.setdefault(trial.path / name, wanted)
        if first_step < length:
            self.own[trial.path], self.place[trial.path] = wanted, place
        if "has already finished" not in job.err:
            self.job[trial.path] = job_id, index or self.job.get(trial.path, (None, None))[1]
        assert trial.params["x"] == self.own[trial.path][0]
        if job.status in (0, 75) and first_step < length:
            assert max(next_steps(trial).values()) == rows_of(trial)[-1]["step"] + 1

    def act(self):
        launches = ["start", "--resume", "--resume", "--resume-same", "--resume-same"] * 2
        chores = ["copy", "repair", "lack_the_mount"]
        action = self.random.choice(launches + ["--resume-from", "no program", *chores] * bool(self.own))
        print(action)
        getattr(self, action)() if action in chores else self.launch(action)


@pytest.mark.parametrize("seed", SEEDS)
def test_no_work_is_lost_or_mislabelled(seed):
    model = Model(seed)
    for _ in range(ACTIONS):
        model.act()
        assert all(path.exists() for path in model.made_under)
        for trial in all_trials():
            check_rows_belong_to_their_attempts(trial)
            check_best_exists(trial)
