"""--init-from with tensors that another tool, or another trial, wrote."""
import json
import os
from pathlib import Path

import pytest
from harness import TRAINCTL, run, trainrun
from state_files import ARGUMENT, FORMAT, TYPE, checks, flip_bit, outcomes, pattern, state_files
from tensor_files import floats, put_tensors
from trial_files import all_trials, only_trial

W = ("F32", [4, 3], pattern("w", 1, 48))
V = ("I16", [5], pattern("v", 1, 10))
ADD = "tensor w F32 4x3 columns; tensor v I16 5;"


@pytest.fixture
def folder():
    """As Hugging Face's libraries write one."""
    homes = {"w": "model-00001-of-00002.safetensors", "v": "model-00002-of-00002.safetensors"}
    put_tensors(f"model/{homes['w']}", {"w": W})
    put_tensors(f"model/{homes['v']}", {"v": V, "unused": ("F8_E8M0", [1], b"x")})
    Path("model/model.safetensors.index.json").write_text(json.dumps({"metadata": {"total_size": 59}, "weight_map": homes}))
    Path("model/config.json").write_text("{}")
    return Path("model", homes["v"])


def test_a_folder_is_loaded_and_a_resume_prefers_the_trial_s_own_checkpoint(folder):
    script = ADD + "find w; restore; check 1; fill 2; state_save 5"
    job = trainrun(2, script, "--init-from", "model")
    assert checks(job) == ["right"] * 2 and "find 1 w F32 4 3" in job.out and "restored 1 at 0" in job.out
    assert " lacks " not in job.err
    job = trainrun(2, ADD + "restore; check 2", "--init-from", "model", "--resume")
    assert checks(job) == ["right"] * 2 and "restored 1 at 5" in job.out


def test_the_tensors_that_it_lacks_stay_as_they_are_and_one_line_lists_them():
    put_tensors("w.safetensors", {"w": W})
    job = trainrun(2, ADD + "@1 tensor head F16 2; restore; status; check 1", "--init-from", "w.safetensors")
    assert outcomes(job) == [(0, "")] and sorted(checks(job)) == ["v=untouched", "v=untouched head=untouched"]
    (line,) = (line for line in job.err.splitlines() if " lacks " in line)
    assert "w.safetensors" in line and line.endswith(": v, head")


def test_a_rank_may_find_none_of_its_tensors_if_another_finds_some():
    put_tensors("w.safetensors", {"w": W})
    job = trainrun(2, "@0 tensor v I16 5; @1 tensor w F32 4x3; restore; status; check 1", "--init-from", "w.safetensors")
    assert outcomes(job) == [(0, "")] and sorted(checks(job)) == ["right", "v=untouched"]


def failure_of(source):
    job = trainrun(2, ADD + "restore; status", "--init-from", source, status=None)
    ((status, message),) = outcomes(job)
    return status, message


@pytest.mark.parametrize("tensors, status, message", [
    ({"model.w": W}, ARGUMENT, "has none of the program's tensors"),
    ({"w": ("F32", [3, 4], W[2])}, TYPE, '"w" is F32 [4, 3] in the program, but F32 [3, 4]'),
    ({"w": ("I32", *W[1:])}, TYPE, '"w" is F32 [4, 3] in the program, but I32 [4, 3]'),
    ({"w": ("C64", [6], W[2])}, TYPE, "a type that libtrain lacks"),
    ({"w": ("F32", [4, 3], W[2][:44])}, FORMAT, "do not match its data_offsets"),
])
def test_a_file_that_does_not_fit_fails_the_restore_on_every_rank(tensors, status, message):
    found, text = failure_of(put_tensors("given.safetensors", tensors))
    assert found == status and message in text and "given.safetensors" in text


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: os.truncate(path, path.stat().st_size - 1)])
def test_a_missing_or_cut_file_of_a_folder_is_named(folder, damage):
    damage(folder)
    status, message = failure_of("model")
    assert status == FORMAT and folder.name in message


def test_floats_are_converted_and_a_merged_file_starts_another_trial():
    values = [-2.5, 0, 1024, float("inf"), 2 ** -20, 0.375]
    put_tensors("half.safetensors", {"w": floats("F16", [3, 2], values)})
    trainrun(3, "tensor w BF16 3x2 rows; restore; state_save 9", "--init-from", "half.safetensors")
    run(TRAINCTL, "merge", "-o", "merged.safetensors")
    job = trainrun(1, "tensor w F32 3x2; restore; dump w w", "--init-from", "merged.safetensors")
    assert Path("w.0").read_bytes() == floats("F32", [3, 2], values)[2]
    assert "restored 0 at 0" in job.out and len(all_trials()) == 2


def test_it_says_what_it_took_what_it_left_and_what_became_infinite():
    put_tensors("w.safetensors", {"w": floats("F32", [2], [1, 1e5]), "mask": floats("F32", [1], [float("-inf")]), "adam/m": W})
    job = trainrun(2, "tensor w F16 2 rows; tensor mask F16 1; restore", "--init-from", "w.safetensors")
    assert [line.partition("w.safetensors ")[2] for line in job.err.splitlines() if "--init-from" in line] == [
        "has filled these tensors: mask, w", "also has these, which are left unread: adam/m",
        "has values that are too large for the program's type, and have become infinite, in: w"]


def test_one_file_of_a_checkpoint_is_verified():
    trainrun(1, ADD + "fill 1; state_save")
    (file,) = state_files(only_trial().path / "checkpoint_000000")
    flip_bit(file, -1)
    status, message = failure_of(file)
    assert status == FORMAT and f"{file} does not match its checksum" in message and file.exists()
