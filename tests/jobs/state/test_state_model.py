"""Random programs, right and wrong, under kills, stops, other rank counts and retention.

Each ends with the bytes of an unbroken run, on every rank, but for tensors that it had cause to lose and was told of.
"""
import array
import json
import math
import os
import random
import re
from dataclasses import dataclass
from pathlib import Path

import pytest
from state_files import manifest_of, read_state, with_script
from trial_files import all_trials

pytestmark = pytest.mark.slow

SEEDS = range(int(os.environ.get("TEST_MODEL_SEEDS", 6)))
STEPS, SAVE_EVERY, ATTEMPTS = 20, 2, 5
LARGE = 300_000  # floats


@dataclass
class Tensor:
    name: str
    size: int
    layout: str  # equal, drifting, rows or own
    is_fenced: bool
    is_optional: bool
    nan_from: int | None

    def adding(self):
        options = [{"equal": ""}.get(self.layout, self.layout), "fenced" * self.is_fenced, "optional" * self.is_optional]
        return " ".join(["tensor", self.name, "F32", str(self.size), *filter(None, options)])


def names_in(text):
    return set(re.findall(r"\bt\d\b", text))


def has_nans(data):
    return any(map(math.isnan, array.array("f", data[-4:])))


class Model:
    def __init__(self, seed):
        self.random = chance = random.Random(seed)
        self.tensors = []
        for index in range(chance.randint(3, 6)):
            layout = chance.choice(["equal", "equal", "drifting", "rows", "own"])
            nan_from = chance.randrange(3, STEPS) if layout == "equal" and chance.random() < 0.4 else None
            self.tensors.append(Tensor(f"t{index}", chance.choice([1, 37, LARGE]), layout, chance.random() < 0.5,
                                       layout == "own" or chance.random() < 0.3, nan_from))
        self.fences, self.level = chance.random() < 0.8, chance.choice(["multiple", "single"])
        self.retention = chance.choice([["--keep", 1], ["--keep", 2], ["--keep", 1, "--keep-by", "val:max"],
                                        ["--keep", 1, "--checkpoint-memory", "500k"]])
        self.ranks = chance.randint(1, 3)
        self.lost = set()  # the tensors that may rightly differ from an unbroken run's
        self.last_with = {}  # for each, the step of the newest checkpoint that a run did not take it from

    def script(self, added, first_step, ending=""):
        """`added` says when each is: before the restore, in that many steps after it, or wrongly."""
        def adding(when):
            return "".join(f"{tensor.adding()}; " for tensor in self.tensors if added.get(tensor.name) == when)

        wrong = "".join(f"tensor {name} none 1; " for name, when in added.items() if when == "wrongly")
        loop = "".join(f"#{first_step + later} {line}; " for later in (0, 2) for line in adding(later).split("; ") if line)
        loop += "fence; " * self.fences + "evolve; log val mix; "
        loop += "".join(f"#{step} poison {tensor.name}; " for tensor in self.tensors if added.get(tensor.name) == "early"
                        for step in range(tensor.nan_from or STEPS, STEPS))
        dumps = "".join(f"dump {name} {name}; " for name, when in added.items() if when == "early")
        return f"mpi {self.level}; {adding('early')}{wrong}restore; for {STEPS}; {loop}{ending}barrier; " \
               f"state_save_every {SAVE_EVERY}; state_save_if_due; end; state_wait; {dumps}finalize; mpi_finalize"

    def checkpoints(self):
        """By next step."""
        return {manifest_of(trial.path / name)["next_step"]: trial.path / name
                for trial in all_trials() for name in trial.checkpoints}

    def choose_ending(self, first_step):
        step = self.random.randrange(first_step + 3, first_step + 8)
        rank = self.random.randrange(self.ranks)
        return self.random.choice([f"#{step} @{rank} raise 9; ", f"#{step} sleep 0.05; #{step} @{rank} raise 9; ",
                                   f"#{step} state_wait; #{step} @{rank} raise 9; ", f"#{step} @{rank} raise 15; "])

    def choose_adding(self, stored):
        """A slip is only with a tensor that the checkpoint has, so that every later run can still find the others."""
        added = {tensor.name: "early" for tensor in self.tensors if tensor.is_optional or not stored or tensor.name in stored}
        slip = self.random.choice([None, None, 0, 2, "wrongly", "dropped"])
        if slip is not None and len(stored & set(added)) > 1:
            added[self.random.choice(sorted(stored & set(added)))] = slip
        return {name: when for name, when in added.items() if when != "dropped"}

    def attempt(self, is_last):
        before = self.checkpoints()
        first_step = max(before, default=0)
        origin = read_state(before[first_step]) if before else {}
        ranks_before = manifest_of(before[first_step])["world_size"] if before else None
        stored = {name.split("/")[0] for name in origin}
        if self.random.random() < 0.3:
            self.ranks = self.random.randint(1, 3)
        added = self.choose_adding(stored) if first_step < STEPS - 3 else dict.fromkeys(stored, "early")
        if is_last:
            added = dict.fromkeys(added, "early")
        script = self.script(added, first_step, "" if is_last else self.choose_ending(first_step))
        job = with_script(self.ranks, script, "--resume", *(self.retention if not all_trials() else []), status=None)
        after = self.checkpoints()
        by_name = {tensor.name: tensor for tensor in self.tensors}
        fatal = {name for name, when in added.items() if when == "wrongly" or (when == 0 and not by_name[name].is_optional)}
        if fatal:
            assert job.status in (1, 137) and after == before, job.err
            assert names_in(all_trials()[0].record["failure"]["message"]) == fatal
            return None
        assert job.status in (0, 75, 137) and max(after, default=0) >= first_step, job.err

        missed, drifting = {name for name in stored if added.get(name) != "early"}, set()
        if before and ranks_before != self.ranks:
            missed |= {name.split("/")[0] for name in origin if "/rank_" in name}
            drifting = {tensor.name for tensor in self.tensors if tensor.layout == "drifting"}
        told = names_in("".join(line for line in job.err.splitlines() if "not restored" in line or "start afresh" in line))
        assert told == missed, job.err
        if job.status == 0 or max(after, default=0) > first_step:  # or the attempt has left nothing behind
            self.lost |= missed | drifting | (set(by_name) - stored if before else set())
            self.last_with.update(dict.fromkeys(missed, first_step))
        return (added, first_step) if job.status == 0 else None

    def check_good_ones_remain(self):
        states = {step: read_state(path) for step, path in self.checkpoints().items()}
        for name, step in self.last_with.items():
            assert name in {stored.split("/")[0] for stored in states[step]}
        # A save is dropped if a large fenced replica first differs in it.
        slack = SAVE_EVERY * any(tensor.layout == "drifting" and tensor.is_fenced and tensor.size == LARGE
                                 for tensor in self.tensors)
        for tensor in self.tensors:
            steps = {step: has_nans(state[tensor.name][2]) for step, state in states.items() if tensor.name in state}
            if tensor.name not in self.lost and any(steps.values()) and tensor.nan_from >= SAVE_EVERY + slack:
                assert max(step for step, is_bad in steps.items() if not is_bad) > tensor.nan_from - SAVE_EVERY - slack

    def check_against_unbroken(self, added):
        def dumps():
            return {name: [Path(f"{name}.{rank}").read_bytes() for rank in range(self.ranks)] for name in set(added) - self.lost}

        broken = dumps()
        with_script(self.ranks, self.script(dict.fromkeys(added, "early"), 0), "--storage", "unbroken")
        assert [name for name, data in dumps().items() if data != broken[name]] == []
        return len(broken)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program(seed):
    model = Model(seed)
    for attempt in range(ATTEMPTS):
        finished = model.attempt(is_last=attempt == ATTEMPTS - 1)
        model.check_good_ones_remain()
        if finished:
            break
    added, _ = finished
    print(json.dumps({"compared": model.check_against_unbroken({name for name, when in added.items() if when == "early"}),
                      "lost": sorted(model.lost), "attempts": attempt + 1}))
