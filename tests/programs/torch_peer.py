"""Real torch, on several ranks. It needs a network of its own, with only loopback.

torch_peer.py write                   saves one state in every form, and puts its bytes in expected.json
torch_peer.py read CHECKPOINT MERGED  puts what each rank loads in loaded-RANK.json
"""
import json
import socket
import sys
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Shard, distribute_tensor

FLOATS = {"F32": torch.float32, "F16": torch.float16, "BF16": torch.bfloat16}


def in_hex(tensor):
    return bytes(tensor.contiguous().reshape(-1).view(torch.uint8).tolist()).hex()


def described(tensors):
    return {name: [str(tensor.dtype), list(tensor.shape), in_hex(tensor)] for name, tensor in tensors.items()}


def split(tensors, axes, mesh):
    return {name: distribute_tensor(tensor, mesh, [Shard(axes[name])], src_data_rank=None) if name in axes else tensor
            for name, tensor in tensors.items()}


def write(mesh):
    torch.manual_seed(0)
    # They go beyond F16's range at both ends. "few" leaves the last rank an empty shard.
    wide = torch.randn(7, 50) * 2.0 ** torch.randint(-28, 20, (7, 50))
    whole = {"model.w": wide, "model.b": wide[:4].bfloat16(), "model.h": wide[3].half(), "few": wide[5:].clone(),
             "scale": torch.tensor(0.1)}
    state = split(whole, {"model.w": 0, "model.b": 1, "few": 0}, mesh)
    dcp.save(state, storage_writer=dcp.HuggingFaceStorageWriter("sharded", save_distributed=True))
    del state["scale"]  # torch 2.13 would consolidate a tensor with no axes as zero
    numbers = {name: 1 + index % 2 for index, name in enumerate(state)}
    dcp.save(state, storage_writer=dcp.HuggingFaceStorageWriter(
        "consolidated", fqn_to_index_mapping=numbers, save_distributed=True, enable_consolidation=True))
    if dist.get_rank() == 0:
        save_file(whole, "single.safetensors")
        Path("expected.json").write_text(json.dumps(
            {kind: {name: in_hex(tensor.to(dtype)) for name, tensor in whole.items()} for kind, dtype in FLOATS.items()}))


def read(mesh, checkpoint, merged_path):
    merged = load_file(merged_path)
    state = split({name: torch.zeros_like(tensor) for name, tensor in merged.items()},
                  {"rows": 1, "columns": 0, "large": 1, "few": 0}, mesh)
    dcp.load(state, storage_reader=dcp.HuggingFaceStorageReader(checkpoint))
    loaded = {name: tensor.full_tensor() if hasattr(tensor, "full_tensor") else tensor for name, tensor in state.items()}
    files = []
    for path in sorted(Path(checkpoint).glob("*.safetensors")):
        with safe_open(path, "pt") as file:
            files.append({"format": file.metadata()["format"], "tensors": described(load_file(path))})
    Path(f"loaded-{dist.get_rank()}.json").write_text(
        json.dumps({"state": described(loaded), "merged": described(merged), "files": files}))


def run_rank(rank, ranks, action):
    dist.init_process_group("gloo", store=dist.FileStore(f"{action.__name__}.store", ranks), rank=rank, world_size=ranks)
    action(init_device_mesh("cpu", (ranks,)), *sys.argv[2:])
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("torch_peer.py opens sockets, so it runs only where loopback is the one interface")
    torch.set_num_threads(1)
    count, chosen = {"write": (3, write), "read": (2, read)}[sys.argv[1]]
    # Forking spares each rank the seconds that importing torch takes.
    torch.multiprocessing.start_processes(run_rank, (count, chosen), count, start_method="fork")
