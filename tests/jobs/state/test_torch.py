"""Real torch loads our checkpoints, and we load its own."""
import json
import math
from pathlib import Path

import pytest
from harness import SOURCE, TRAINCTL, cluster, run, tool, trainrun
from state_files import ITEM_BYTES, outcomes, pattern
from tensor_files import tensors_in
from trial_files import only_trial

pytestmark = [pytest.mark.slow, pytest.mark.plain]

TORCH_TYPES = {"F32": "float32", "F64": "float64", "F16": "float16", "BF16": "bfloat16", "I8": "int8", "I16": "int16",
               "I32": "int32", "I64": "int64", "U8": "uint8", "U16": "uint16", "U32": "uint32", "U64": "uint64",
               "BOOL": "bool", "F8_E4M3": "float8_e4m3fn", "F8_E5M2": "float8_e5m2"}


def torch(*words, cwd=None):
    """Its ranks open sockets, so they get a network with nothing but loopback."""
    python = tool("torch", "python")
    cluster(1)
    run("unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh",
        python, SOURCE / "tests/programs/torch_peer.py", *words, cwd=cwd, env={"GLOO_SOCKET_IFNAME": "lo"}, timeout=240)


def as_torch_has_it(name, dtype, shape, rank=0):
    return [f"torch.{TORCH_TYPES[dtype]}", shape, pattern(name, 1, math.prod(shape) * ITEM_BYTES[dtype], rank).hex()]


def test_torch_loads_a_checkpoint_of_three_ranks_on_two_and_safetensors_opens_each_file():
    # "large" is cut up among the ranks that hold it, and "few" leaves one of them an empty share.
    tensors = [("rows", "F32", [7, 5], "rows"), ("columns", "BF16", [3, 7, 2], "columns"), ("large", "F64", [351, 400], ""),
               ("few", "F16", [2, 3], "rows"), ("step", "I64", [], ""), ("none", "F32", [0, 4], ""),
               *((f"type.{dtype}", dtype, [4], "rows") for dtype in TORCH_TYPES)]
    script = "".join(f"tensor {name} {dtype} {'x'.join(map(str, shape)) or '-'} {how};" for name, dtype, shape, how in tensors)
    trainrun(3, script + "tensor rng U8 5 own; fill 1; state_save")
    expected = {name: as_torch_has_it(name, dtype, shape) for name, dtype, shape, _ in tensors}
    expected.update({f"rng/rank_{rank}": as_torch_has_it("rng", "U8", [5], rank) for rank in range(3)})

    run(TRAINCTL, "merge", "script@latest", "-o", "merged.safetensors")
    torch("read", only_trial().path / "checkpoint_000000", "merged.safetensors")
    # Copying a bool makes it 0 or 1.
    copied = {**expected, "type.BOOL": ["torch.bool", [4], bytes(map(bool, pattern("type.BOOL", 1, 4))).hex()]}
    for rank in range(2):
        loaded = json.loads(Path(f"loaded-{rank}.json").read_text())
        for found, wanted in (loaded["merged"], expected), (loaded["state"], copied):
            assert found.keys() == wanted.keys() and [name for name in wanted if found[name] != wanted[name]] == []
    assert [file["format"] for file in loaded["files"]] == ["pt"] * 3
    assert "".join(file["tensors"]["rows"][2] for file in loaded["files"]) == expected["rows"][2]
    assert sum("large" in file["tensors"] for file in loaded["files"]) > 1


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    directory = tmp_path_factory.mktemp("torch")
    torch("write", cwd=directory)
    return directory


def expected_in(directory, dtype):
    return {name: bytes.fromhex(data) for name, data in json.loads((directory / "expected.json").read_text())[dtype].items()}


@pytest.mark.parametrize("form, dtype", [("sharded", "F32"), ("sharded", "F16"), ("sharded", "BF16"), ("consolidated", "F16"),
                                         ("consolidated/sharded", "F32"), ("single.safetensors", "BF16")])
def test_init_from_loads_what_torch_wrote_and_rounds_as_torch_does(written, form, dtype):
    shapes = {"model.w": "7x50 rows", "model.b": "4x50 rows", "model.h": "50 rows device", "few": "2x50 rows"}
    adding = "".join(f"tensor {name} {dtype} {shape};" for name, shape in shapes.items())
    dumping = "".join(f"dump {name} {name};" for name in [*shapes, "scale"])
    job = trainrun(2, f"{adding} tensor scale {dtype} -; restore; status; {dumping}", "--init-from", written / form)
    assert outcomes(job) == [(0, "")] and "restored 1 at 0" in job.out
    expected = expected_in(written, dtype)
    for name in shapes:
        assert Path(f"{name}.0").read_bytes() + Path(f"{name}.1").read_bytes() == expected[name], name
    if form.startswith("consolidated"):
        assert "stay as they are: scale\n" in job.err
    else:
        assert Path("scale.1").read_bytes() == expected["scale"]


def test_merge_joins_torch_s_shards(written):
    run(TRAINCTL, "merge", written / "sharded", "-o", "merged")
    assert tensors_in("merged") == {name: (dtype, shape, expected_in(written, dtype)[name]) for name, dtype, shape in [
        ("model.w", "F32", [7, 50]), ("model.b", "BF16", [4, 50]), ("model.h", "F16", [50]), ("few", "F32", [2, 50]),
        ("scale", "F32", [])]}
