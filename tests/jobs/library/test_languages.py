"""The C++ header and the Fortran module."""
import json
import re
import struct
from pathlib import Path

import pytest
from harness import BUILD, SOURCE, TEST_PACKAGES, TRAINRUN, need, run
from intruders import cached
from state_files import manifest_of, read_state
from trial_files import metrics_of, only_trial

pytestmark = pytest.mark.about("mpi", "threads")

LISTS = "widths=[3,4,5]", "tags=[a, b c]"
GIVEN = *LISTS, "decay=0.25", "layers=5", "big=5000000000", "shuffle=true", "optimizer=adam"


def built(path):
    need(path.exists(), "g++ and gfortran", f"{TEST_PACKAGES}, and build afresh")
    return path


@pytest.mark.parametrize("language", ["cpp", "fortran"])
def test_the_example_learns_and_resumes_exactly(language):
    program = built(BUILD / f"bin/line_fit_{language}")
    assert run(TRAINRUN, "-n", 2, "--storage", "whole", program).out == "y = 3.000000 x + 1.000000\n"
    run(TRAINRUN, "-n", 2, "--set", "steps=20", program)
    run(TRAINRUN, "-n", 2, "--set", "steps=300", "--resume", program)
    trial = only_trial()
    assert trial.record["attempts"][1]["first_step"] == 20
    trial.check_whole("loss", only_trial("whole").curve("loss"))


def test_every_fortran_procedure():
    command = [TRAINRUN, "-n", 3, "--profile-steps", "0:1", *(f"--set={each}" for each in GIVEN),
               built(BUILD / "tests/bindings_fortran")]
    job = run(*command)
    trial = only_trial()
    assert (f'1 2 1 2 0 1 bindings_fortran named {trial.record["id"]} {trial.path} {{"a":1}}' in job.out
            and "start 0 0 F" in job.out)
    assert trial.params == {"lr": 0.1, "decay": 0.25, "layers": 5, "big": 5 * 10**9, "shuffle": True, "optimizer": "adam",
                            "betas": [0.1, 0.2], "none": [], "widths": [3, 4, 5], "tags": ["a", "b c"]}
    assert [metrics_of(row) for row in trial.lines() if "total" in row] == [
        {"total": 2, "padded": step, "mean": 0.75} for step in range(3)]
    assert [(line["name"], line.get("text") or line["histogram"]["count"]) for line in trial.lines("summaries.json")[:3]] == [
        ("grid", 12), ("pair", 4), ("note", "hello")]
    assert [trial.lines("summaries.json")[3]["image"][key] for key in ("width", "height", "channels")] == [4, 2, 3]
    assert trial.record["metrics"]["total"]["unit"] == "items" and trial.checkpoints == ["checkpoint_000001"]
    (summary,) = trial.path.glob("plugins/profile/*/summary.json")
    calls = {span["name"]: (span["kind"], span["calls"]) for span in json.loads(summary.read_text())["spans"]}
    assert calls["wait"] == ("input", 4) and calls["MPI_Barrier"] == ("communication", 4)
    assert "start 3 2 T" in run(*command).out


def test_the_fortran_constants_are_those_of_the_header():
    def constants(name):
        return dict(re.findall(r"(TRAIN_[A-Z_0-9]+) =\s+(\d+)", (SOURCE / "include/train" / name).read_text()))

    assert constants("train.f90.in") == {**constants("train.h"), **constants("state.h")} != {}


def test_an_exception_votes_against_the_checkpoint_and_hangs_nobody():
    job = run(TRAINRUN, "-n", 2, "--set", "optimizer=adam", *(f"--set={each}" for each in LISTS),
              built(BUILD / "tests/bindings_cpp"))
    trial = only_trial()
    assert sorted(job.out.splitlines()) == ["adam+", "adam+", "commit 12 12", "error 7", "error 7", "thrown"]
    assert (trial.record["name"], trial.checkpoints, trial.curve("CPU Memory")) == ("named", [], [(0, 0.75)])


def test_a_failed_start_throws_its_cause():
    job = run(built(BUILD / "tests/bindings_cpp"), env={"NO_OPTIONS": 1, "TRAIN_KEEP": "many"}, status=1)
    assert job.out.startswith("no context: 6 TRAIN_KEEP")


@pytest.mark.parametrize("language, ranks", [("cpp", 2), ("fortran", 3)])
def test_either_can_fail_its_trial(language, ranks):
    run(TRAINRUN, "-n", ranks, *(f"--set={each}" for each in GIVEN), built(BUILD / f"tests/bindings_{language}"), "fail",
        env={"FAIL": 1}, status=1)
    assert only_trial().record["failure"]["message"] == "as asked"


def packed(code, numbers):
    numbers = list(numbers)
    return struct.pack(f"<{len(numbers)}{code}", *numbers)


def expected_state(language, ranks, step):
    """Row-major, as PyTorch would see it."""
    state = {"rows": ("F32", [5, 3], packed("f", range(0, 15 * step, step))),
             "cube": ("F64", [2, 3, 4], packed("d", range(0, 24 * step, step))),
             "waves": ("F32", [2, 2], packed("f", [1, step, 3, 4])),
             "halves": ("BF16", [2], packed("H", [0x3f80, step])),
             "history": ("I32", [step], packed("i", [step] * step)),
             "count": ("I64", [], packed("q", [step * 5 * 10**9])),
             "flag": ("BOOL", [], b"\1"),
             "device": ("I32", [], packed("i", [step])),
             **{f"own/rank_{rank}": ("I32", [], packed("i", [100 + rank])) for rank in range(ranks)}}
    if language == "fortran":
        state.update(bytes=("I8", [2, 2, 2], bytes(range(5, 13))),
                     field=("F64", [5, 2], packed("d", (part for i in range(1, 6) for part in (i, -i)))),
                     switches=("I32", [2], packed("i", [1, 0])),
                     deep=("I16", [2, 1, 1, 1, 1, 3, 1, 4], packed("h", range(24))),
                     thin=("F32", [2, 1, 1, 1, 1, 1, 1, 2], packed("f", [1, 2, 3, 4])),
                     across=("I32", [2, 5], packed("i", [11, 21, 31, 41, 51, 12, 22, 32, 42, 52])))
    return state


def test_either_language_resumes_the_other_s_state_on_any_number_of_ranks():
    checkpoint = None
    for step, (language, ranks) in enumerate([("fortran", 2), ("cpp", 6), ("fortran", 6), ("cpp", 1), ("fortran", 3)]):
        job = run(TRAINRUN, "-n", ranks, "--storage", step, *(["--from-checkpoint", checkpoint] if checkpoint else []),
                  built(BUILD / f"tests/state_bindings_{language}"))
        same_ranks = step == 2
        assert sorted(job.out.splitlines()) == [f"step {step} own {100 + rank if same_ranks else -1}" for rank in range(ranks)]
        (checkpoint,) = only_trial(str(step)).path.glob("checkpoint_*")
        assert read_state(checkpoint) == expected_state(language, ranks, step + 1)


@pytest.mark.parametrize("language", ["cpp", "fortran"])
def test_either_saves_when_a_checkpoint_is_due(language):
    run(TRAINRUN, "-n", 2, built(BUILD / f"tests/state_bindings_{language}"), env={"TRAIN_CHECKPOINT_EVERY": "1e-9"})
    assert sorted(manifest_of(path)["next_step"] for path in only_trial().path.glob("checkpoint_*")) == [1, 50, 51]


NOT_CONTIGUOUS = "its array is not contiguous"
WRONG_SIZE, TOO_DEEP = "its type does not have the size of its numbers", "it has more than 8 dimensions"
NO_INTEGERS = "whole_shape and offset need an integer for each dimension of its array"


@pytest.mark.parametrize("language, mistakes", [
    ("cpp", [("six", cause) for cause in (
        "its shape does not fit its 6 numbers", WRONG_SIZE, "its shape, whole shape and offset differ in their dimensions",
        "it cannot be both a shard and per rank", TOO_DEEP)]),
    ("fortran", [*((name, NOT_CONTIGUOUS) for name in "row backwards members waves thin wide parts".split()),
                 ("absent", "its array is not allocated"), ("six", WRONG_SIZE),
                 ("six", "a shard needs both whole_shape and offset, and other layouts take neither"),
                 ("six", NO_INTEGERS), ("six", NO_INTEGERS), ("deep", TOO_DEEP)])])
def test_a_mistaken_tensor_is_refused_and_fails_the_attempt(language, mistakes):
    job = run(TRAINRUN, "-n", 2, built(BUILD / f"tests/state_bindings_{language}"), "mistakes", status=1)
    assert job.out.splitlines() == [f'refused: the tensor "{name}" cannot be added: {cause}' for name, cause in mistakes]
    assert only_trial().checkpoints == [] and "cannot be added" in only_trial().record["failure"]["message"]


@pytest.mark.parametrize("data, compiles", [("kept", True), ("plain", False), ("2 * kept", False), ("(kept)", False),
                                            ("reshape(kept, [1, 3])", False), ("[1.0, 2.0]", False)])
def test_only_a_target_can_be_a_fortran_tensor(data, compiles):
    Path("add.f90").write_text("use train\ntype(train_context) :: ctx\nreal, target :: kept(3)\nreal :: plain(3)\n"
                               f'call train_state_add(ctx, "a", {data})\nend\n')
    job = run(cached("CMAKE_Fortran_COMPILER"), "-fsyntax-only", "-I", built(BUILD / "train_modules"), "add.f90", status=None)
    assert (job.status == 0, "no specific subroutine" in job.err) == (compiles, not compiles)
