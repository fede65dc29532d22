"""Reads a checkpoint's training state with no code of the product's."""
import itertools
import json
import math
import struct
from pathlib import Path

from harness import SCRIPT, TRAINRUN, run

ITEM_BYTES = {"F32": 4, "F64": 8, "F16": 2, "BF16": 2, "I8": 1, "I16": 2, "I32": 4, "I64": 8, "U8": 1, "U16": 2,
              "U32": 4, "U64": 8, "BOOL": 1, "F8_E4M3": 1, "F8_E5M2": 1}
MASK = (1 << 64) - 1
ARGUMENT, STATE, MEMORY, IO, TYPE, FORMAT = 1, 2, 3, 4, 7, 11


def pattern(name, version, size, rank=0):
    """The bytes that the script's `fill` gives a whole tensor. `rank` is for a per-rank one."""
    seed = version * 1000003 + 77 * rank
    for byte in name.encode():
        seed = seed * 31 + byte
    mixed = ((seed + at) * 0x9e3779b97f4a7c15 & MASK for at in range(size))
    return bytes(((value ^ value >> 29) * 0xbf58476d1ce4e5b9 & MASK) >> 56 for value in mixed)


def state_files(checkpoint):
    return sorted(Path(checkpoint).glob("state-*.safetensors"))


def next_steps(trial, prefix="checkpoint_"):
    return [manifest_of(path)["next_step"] for path in sorted(trial.path.glob(prefix + "*"))]


def said(job, words):
    """The lines of stderr that have these words, other than in the test's own name. A post-mortem may quote one again."""
    return [line for line in job.err.splitlines()
            if words in line.replace(str(Path.cwd()), "") and not line.startswith("    libtrain: ")]


def with_script(ranks, script, *flags, **options):
    """Runs it under one command whatever it says, since a change of command protects the earlier checkpoints."""
    Path("script").write_text(script.replace("; ", ";").strip("; "))
    return run(TRAINRUN, "-n", ranks, *flags, "sh", "-c", f"IFS=';'; exec {SCRIPT} $(cat script)", **options)


def manifest_of(checkpoint):
    return json.loads((Path(checkpoint) / ".manifest.json").read_text())


def data_start(path):
    with open(path, "rb") as file:
        return 8 + struct.unpack("<Q", file.read(8))[0]


def pieces_in(path):
    """Each as (name, dtype, corner, extent, bytes)."""
    contents, start = path.read_bytes(), data_start(path)
    header = json.loads(contents[8:start])
    corners = json.loads(header.pop("__metadata__")["DCP_SHARDING_INFO"])
    return [(name, entry["dtype"], corners[name]["saved_offsets"], entry["shape"],
             contents[start + entry["data_offsets"][0]:start + entry["data_offsets"][1]]) for name, entry in header.items()]


def read_state(checkpoint):
    """Whole tensors by name, as (dtype, shape, bytes). It checks that each byte is stored just once."""
    pieces = sorted(piece for path in state_files(checkpoint) for piece in pieces_in(path))
    state = {}
    for (name, dtype), group in itertools.groupby(pieces, lambda piece: piece[:2]):
        boxes = [piece[2:] for piece in group]
        shape = [max(corner[axis] + extent[axis] for corner, extent, _ in boxes) for axis in range(len(boxes[0][0]))]
        item = ITEM_BYTES[dtype]
        whole = bytearray(math.prod(shape) * item)
        assert sum(len(data) for _, _, data in boxes) == len(whole)
        for corner, extent, data in boxes:
            run = (extent[-1] if extent else 1) * item
            for number, index in enumerate(itertools.product(*map(range, extent[:-1]))):
                at = 0
                for length, first, step in zip(shape, corner, (*index, 0)):
                    at = at * length + first + step
                whole[at * item:at * item + run] = data[number * run:(number + 1) * run]
        state[name] = dtype, shape, bytes(whole)
    return state


def flip_bit(path, at):
    with open(path, "r+b") as file:
        file.seek(at, 2 if at < 0 else 0)
        byte = file.read(1)[0]
        file.seek(-1, 1)
        file.write(bytes([byte ^ 1]))


def statuses(job):
    """What each `status` printed, as (status, message), by rank."""
    found = {}
    for words in (line.split(" ", 3) + [""] for line in job.out.splitlines() if line.startswith("status ")):
        found.setdefault(int(words[1]), []).append((int(words[2]), words[3].strip()))
    return found


def outcomes(job):
    """The same, where every rank must have printed the same."""
    first, *others = statuses(job).values()
    assert all(other == first for other in others), job.out
    return first


def checks(job):
    """What `check` printed, without the ranks."""
    return [line.split(" ", 2)[2] for line in job.out.splitlines() if line.startswith("check ")]
