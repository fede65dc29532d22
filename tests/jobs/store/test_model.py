"""Random sequences of what users do to trials, checked against a model after each."""
import json
import os
import random
import shutil
import signal

import pytest
from harness import TRAINCTL, TRAINRUN, Job, run, start, wait_until
from trial_files import Trial, all_trials

SEEDS = range(int(os.environ.get("TEST_MODEL_SEEDS", 3)))
ACTIONS = 14
VALUES = {6: 5, 13: 2, 20: 8, 27: 4, 34: 1, 41: 6, 48: 3}
RETENTION = "--keep", 1, "--keep-by", "val:min"


def script(length):
    """Each row has the parameter x, under that name."""
    scores = "".join(f"#{step} log val {value};" for step, value in VALUES.items())
    return f"for {length}; report x; {scores} sleep 0.004; save_every 10; poll 0; end"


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

    def pick(self):
        return Trial(self.random.choice(sorted(self.own)))

    def copy(self):
        source = self.pick().path
        copy = shutil.copytree(source, source.with_name(f"{source.name}.bak{len(self.copies)}"))
        self.copies.add(copy)
        self.own[copy] = self.own[source]
        self.made_under.update({copy / path.name: value for path, value in self.made_under.items() if path.parent == source})

    def repair(self):
        trial = self.pick()
        if (trial.path / "result.json").exists():
            (trial.path / "result.json").write_text("damage\n" + trial.text("result.json"))
        run(TRAINCTL, "repair", trial.path)

    def newest(self, paths):
        return max(set(paths) - self.copies, key=lambda path: Trial(path).record["created"], default=None)

    def plan(self, form, x, length):
        """Returns the flags, and the trial that they must continue, or None for a new one."""
        match = self.newest(path for path, (own_x, own_length) in self.own.items() if x in (None, own_x) and length == own_length)
        if form == "--resume-same":
            return [form], match
        if form == "--resume":
            return [form], match or self.newest(self.own)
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
        flags, target = self.plan(form, x, length)
        flags += ["--set", f"x={x}"] * bool(x)
        if form == "no program":
            length = self.own[target][1]
        wanted = x or self.own[target][0], length
        before = {trial.path: contents(trial) for trial in all_trials()}

        job = Job(TRAINRUN, *flags) if form == "no program" else start(1, script(length), *flags, *RETENTION)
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
            self.own[trial.path] = wanted
        assert trial.params["x"] == self.own[trial.path][0]
        if job.status in (0, 75) and first_step < length:
            assert max(next_steps(trial).values()) == rows_of(trial)[-1]["step"] + 1

    def act(self):
        launches = ["start", "--resume", "--resume", "--resume-same", "--resume-same"]
        action = self.random.choice(launches + ["--resume-from", "no program", "copy", "repair"] * bool(self.own))
        print(action)
        getattr(self, action)() if action in ("copy", "repair") else self.launch(action)


@pytest.mark.parametrize("seed", SEEDS)
def test_no_work_is_lost_or_mislabelled(seed):
    model = Model(seed)
    for _ in range(ACTIONS):
        model.act()
        assert all(path.exists() for path in model.made_under)
        for trial in all_trials():
            check_rows_belong_to_their_attempts(trial)
            check_best_exists(trial)
