"""Which of a source's tensors --init-from loads, under which names and types, and from which of its files."""
import json
import struct
from pathlib import Path

import pytest
from harness import TRAINCTL, run, trainrun
from state_files import checks, outcomes, said
from tensor_files import floats, put_tensors, tensors_in
from trial_files import all_trials

pytestmark = pytest.mark.about("memory")

NAMES = "embed.w", "head.w"
ADD = "tensor embed.w F32 2 rows; tensor head.w F32 2; restore; status; dump embed.w embed.w; dump head.w head.w"


def filled(value, count=2, dtype="F32"):
    return floats(dtype, [count], [value] * count)


BOTH = {"embed.w": filled(1), "head.w": filled(2)}


def loaded(source, *flags, script=ADD):
    """The first value of each tensor, or None if that is not one of the source's."""
    job = trainrun(2, script, "--init-from", source, *flags)
    assert outcomes(job) == [(0, "")]
    values = [struct.unpack_from("<f", Path(f"{name}.1").read_bytes())[0] for name in NAMES]
    return [value if value in (1, 2, 3, 4) else None for value in values]


def refusal(source, *flags):
    ((status, message),) = outcomes(trainrun(2, ADD, "--init-from", source, *flags, status=None))
    assert status
    return message


def source_of(tensors, metadata=None):
    return put_tensors("model/model.safetensors", tensors, metadata=metadata).parent


@pytest.mark.parametrize("tensors, flags, expected", [
    ({**BOTH, "head.w": filled(2, 3)}, ["--init-skip", "head.*"], [1, None]),
    ({**BOTH, "head.w": filled(2, 3)}, ["--init-only", "embed.w"], [1, None]),
    (BOTH, ["--init-only", "*.w", "--init-skip", "e*"], [None, 2]),
    ({"old.w": filled(1), "head.w": filled(2)}, ["--init-rename", "old.=embed."], [1, 2]),
    ({**BOTH, "ema.embed.w": filled(3)}, ["--init-rename", "ema.="], [3, 2]),
    (BOTH, ["--init-rename", "embed=head", "--init-rename", "head=embed"], [2, 1]),
    ({"module._orig_mod.embed.w": filled(1), "_orig_mod.head.w": filled(2)}, [], [1, 2]),
    ({"module.old.w": filled(1), "module.head.w": filled(2)}, ["--init-rename", "old=embed", "--init-skip", "head.w"], [1, None]),
    ({**BOTH, "module.head.w": filled(3)}, [], [1, 2]),
    ({"embed.w": ("F64", [2], struct.pack("<2d", 1, 1)), "head.w": ("F8_E4M3", [2], b"\x40\x40")}, [], [1, 2]),
])
def test_names_and_types(tensors, flags, expected):
    assert loaded(source_of(tensors), *flags) == expected


def test_the_program_s_wrappers_are_seen_through_too():
    script = ADD.replace("tensor head", "tensor module.head").replace("dump head", "dump module.head")
    assert loaded(source_of(BOTH), script=script) == [1, 2]


def test_a_tied_tensor_s_alias_is_loaded_and_merged():
    source = source_of({"embed.w": filled(1)}, {"head.w": "embed.w", "name": "embed.w"})
    assert loaded(source) == [1, 1]
    run(TRAINCTL, "merge", source, "-o", "out.safetensors")
    assert tensors_in("out.safetensors") == dict.fromkeys(NAMES, filled(1))


@pytest.mark.parametrize("tensors, flags, message", [
    ({**BOTH, "head.w": filled(2, 3)}, [], "but F32 [3] in .* give --init-skip"),
    (BOTH, ["--init-skip", "haed.*"], "--init-skip 'haed.*' matches none of the source's tensors, which are embed.w, head.w"),
    (BOTH, ["--init-rename", "x=y"], "--init-rename 'x=y' matches none"),
    (BOTH, ["--init-skip", "*"], "leave out all of the program's tensors"),
    (BOTH, ["--init-rename", "embed=x", "--init-rename", "head=x"], 'gives two tensors the name "x.w"'),
    ({"net.embed.w": filled(1)}, [], "It has net.embed.w; and the program has embed.w, head.w. Try --init-rename net.="),
    ({"embed.w": ("F8_E4M3", [2], b"88"), "embed.w_scale_inv": filled(4)}, [], "which also has scales"),
])
def test_what_cannot_be_meant_is_refused(tensors, flags, message):
    said_of_it = refusal(source_of(tensors), *flags)
    assert all(part in said_of_it for part in message.split(" .* "))


def test_the_flags_need_a_source_and_a_rename_its_sign():
    assert "need --init-from" in trainrun(1, ADD, "--init-skip", "x", status=2).err
    assert "expected OLD=NEW" in trainrun(1, ADD, "--init-from", source_of(BOTH), "--init-rename", "x", status=2).err
    assert not all_trials()


def test_the_rules_stay_with_the_trial_until_they_are_given_anew():
    def taken(job):
        return [line.rpartition(": ")[2] for line in said(job, "has filled")]

    script, source = ADD + "; exit 1", source_of(BOTH)
    restarted = trainrun(1, script, "--init-from", source, "--init-skip", "h*", "--max-restarts", 1, status=1)
    assert taken(restarted) == ["embed.w"] * 2
    assert taken(trainrun(1, script, "--resume", status=1)) == ["embed.w"]
    assert taken(trainrun(1, script, "--resume", "--init-from", source, "--init-skip", "e*", status=1)) == ["head.w"]
    assert len(all_trials()) == 1
    assert taken(run(TRAINCTL, "rerun", "--", "--max-restarts", 0, status=1)) == ["head.w"]
    assert taken(trainrun(1, script, "--resume-same", "--init-from", source, status=1)) == ["embed.w, head.w"]
    assert len(all_trials()) == 3


def test_every_trial_of_a_sweep_has_the_rules():
    Path("sweep.json").write_text(json.dumps({"space": {"x": {"grid": [1, 2]}}}))
    trainrun(1, "param int x;" + ADD, "--sweep", "sweep.json", "--init-from", source_of(BOTH), "--init-skip", "h*")
    assert ["has filled these tensors: embed.w\n" in trial.text("logs/rank_0.log") for trial in all_trials()] == [True, True]


def test_a_resume_may_widen_a_float_but_not_narrow_it():
    trainrun(2, "tensor w BF16 2 rows; tensor n I64 1; restore; fill 1; dump w before; state_save 7")
    job = trainrun(2, "tensor w F32 2 rows; tensor n I64 1; restore; dump w after; state_save 8", "--resume")
    assert "restored 1 at 7" in job.out
    assert len(said(job, "have a wider type than in checkpoint_000000, and keep their values: w")) == 1
    assert Path("after.1").read_bytes() == b"\0\0" + Path("before.1").read_bytes()
    job = trainrun(2, "tensor w BF16 2 rows; tensor n I64 1; restore; status; check 1", "--resume", status=None)
    assert "is BF16 [2] in the program, but F32 [2]" in outcomes(job)[0][1] and "right" not in checks(job)


def put_index(folder, homes):
    Path(folder, "model.safetensors.index.json").write_text(json.dumps({"weight_map": homes}))
    return Path(folder, "model.safetensors.index.json")


def test_a_plain_file_goes_before_its_variant_and_before_a_stale_index():
    source = source_of(BOTH)
    put_tensors("model/model.fp16.safetensors", {name: filled(3, dtype="F16") for name in NAMES})
    assert loaded(source) == [1, 2] and loaded("model/model.fp16.safetensors") == [3, 3]
    put_index(source, {name: f"model-0000{index}-of-00002.safetensors" for index, name in enumerate(NAMES, 1)})
    assert loaded(source) == [1, 2]


def test_an_index_is_taken_through_a_link_and_may_list_what_nobody_asks_for():
    put_tensors("snapshot/a.safetensors", BOTH)
    Path("blobs").mkdir()
    index = put_index("snapshot", dict.fromkeys([*NAMES, "tied.w"], "a.safetensors"))
    index.symlink_to(index.rename("blobs/123abc").resolve())
    assert loaded(index) == [1, 2]
    assert "its files lack them: tied.w" in run(TRAINCTL, "merge", index, "-o", "out.safetensors").err
    assert tensors_in("out.safetensors") == BOTH
    assert 'lacks "tied.w", though its index lists it' in refusal(index, "--init-rename", "tied=head")


@pytest.mark.parametrize("file, contents, given, message", [
    ("pytorch_model.bin", b"PK\3\4", "", "pytorch_model.bin is a pickle"),
    ("ckpt.pt", b"PK\3\4" + bytes(60), "ckpt.pt", "as torch.save makes of a pickle"),
    ("old.pth", b"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19.", "old.pth", "old.pth is a pickle"),
    ("__0_0.distcp", b"", "", "of torch's distributed checkpoints"),
    ("unet/model.safetensors", b"", "", "in subfolders. Give one of: unet"),
    ("snapshots/abc/model.safetensors", b"", "", "Hugging Face's cache. Give a folder of its snapshots/: abc"),
    ("model.safetensors", b"version https://git-lfs.github.com/spec/v1\nsize 5\n", "", "is a Git LFS pointer"),
])
def test_it_says_what_a_source_really_is(file, contents, given, message):
    Path("source", file).parent.mkdir(parents=True)
    Path("source", file).write_bytes(contents)
    assert message in refusal(Path("source", given))
    assert message in run(TRAINCTL, "checkpoints", f"./source/{given}", status=1).err


def test_every_type_of_safetensors_is_listed_and_merged():
    others = {"a": ("F8_E8M0", [3], b"abc"), "b": ("C64", [1, 2], bytes(range(16))), "c": ("F4", [2, 5], b"hello"),
              "d": ("F6_E2M3", [4], b"xyz"), "e": ("F6_E3M2", [0], b""), "f": ("F8_E4M3FNUZ", [1], b"\x80"),
              "g": ("F8_E5M2FNUZ", [], b"\x80"), "h": ("F32", [1] * 9, b"\0\0\x80?")}
    source = source_of({**others, **BOTH})
    run(TRAINCTL, "merge", source, "-o", "out.safetensors")
    assert tensors_in("out.safetensors") == {**others, **BOTH}
    assert Path("out.safetensors").read_bytes().index(others["b"][2]) % 8 == 0
    (listed,) = json.loads(run(TRAINCTL, "checkpoints", source, "--json").out)
    assert {one["name"]: (one["dtype"], one["shape"]) for one in listed["tensors"]} == {
        name: tensor[:2] for name, tensor in {**others, **BOTH}.items()}
    assert loaded(source) == [1, 2]
