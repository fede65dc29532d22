"""A state that is saved on some ranks, in some boxes, comes back the same on any others."""
import itertools
import math
import os
import random

import pytest
from harness import TRAINCTL, run, trainrun
from state_files import ITEM_BYTES, checks, data_start, pattern, read_state, state_files
from trial_files import only_trial

pytestmark = pytest.mark.about("memory", "mpi")

SEEDS = int(os.environ.get("TEST_STATE_SEEDS", 7))


def spell(numbers):
    return "x".join(map(str, numbers)) or "-"


def random_boxes(chance, shape, count):
    """Cuts the tensor into that many, of which some may be empty."""
    boxes = [([0] * len(shape), list(shape))]
    while len(boxes) < count and shape:
        corner, extent = boxes.pop(chance.randrange(len(boxes)))
        axis = chance.randrange(len(shape))
        cut = chance.randint(0, extent[axis])
        boxes.append((corner, [*extent[:axis], cut, *extent[axis + 1:]]))
        boxes.append(([*corner[:axis], corner[axis] + cut, *corner[axis + 1:]],
                      [*extent[:axis], extent[axis] - cut, *extent[axis + 1:]]))
    return boxes


def random_layout(chance, tensors, ranks):
    """Lines of a script. Each tensor is on some of the ranks, as in a pipeline, and a box may be on several."""
    lines = []
    for name, (dtype, shape) in tensors.items():
        holders = chance.sample(range(ranks), chance.choice([ranks, chance.randint(1, ranks)]))
        boxes = random_boxes(chance, shape, chance.randint(1, len(holders))) if chance.random() < 0.7 else [None]
        for rank, box in zip(holders, itertools.cycle(boxes)):
            options = [f"at={spell(box[0])} extent={spell(box[1])}"] if box else []
            options += [option for option in ("fenced", "device") if chance.random() < 0.25]
            lines.append(" ".join([f"@{rank} tensor {name} {dtype} {spell(shape)}", *options]))
    chance.shuffle(lines)
    return "; ".join(lines)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_tensors_in_random_boxes(seed):
    chance = random.Random(seed)
    tensors = {f"t{i}.{dtype}": (dtype, [chance.choice([0, *range(1, 8), *range(1, 8)]) for _ in range(chance.randint(0, 4))])
               for i, dtype in enumerate(ITEM_BYTES)}
    tensors["deep"] = "I16", [chance.randint(1, 3) for _ in range(8)]
    tensors["large"] = "F32", [chance.randint(1, 3), chance.randint(300, 400), chance.randint(600, 700)]
    writers, readers = seed % 7 + 1, (seed * 3 + seed // 7 + 2) % 7 + 1
    limit = chance.choice([[], [], ["--checkpoint-memory", chance.randint(0, 500000)]])

    trainrun(writers, f"{random_layout(chance, tensors, writers)}; restore; fill 1; state_save 5; fence; fill 2", *limit)
    stored = read_state(only_trial().path / "checkpoint_000000")
    assert {name: (dtype, shape) for name, (dtype, shape, _) in stored.items()} == tensors
    for name, (dtype, shape, data) in stored.items():
        assert data[:20000] == pattern(name, 1, min(math.prod(shape) * ITEM_BYTES[dtype], 20000))

    job = trainrun(readers, f"{random_layout(chance, tensors, readers)}; restore; check 1", "--resume")
    assert checks(job) == ["right"] * readers and job.out.count(" at 5") == readers
    run(TRAINCTL, "verify")


def test_ten_thousand_tensors():
    trainrun(3, "tensors 10000; restore; fill 1; state_save 1")
    assert len(read_state(only_trial().path / "checkpoint_000000")) == 10000
    assert checks(trainrun(2, "tensors 10000; restore; check 1", "--resume")) == ["right"] * 2


def test_the_ranks_share_the_writing_of_replicated_tensors():
    trainrun(4, "tensor big F32 2000x1000; tensor small F32 100; fill 1; state_save")
    sizes = [path.stat().st_size - data_start(path) for path in state_files(only_trial().path / "checkpoint_000000")]
    assert sorted(sizes) == [2000000] * 3 + [2000400]
