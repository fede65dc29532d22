"""torch.distributed.checkpoint on the state of state.c: 16 tensors, 1 GiB in all, by rows on 2 ranks."""
import json
import os
import shutil
import statistics
import time

import torch
import torch.distributed as distributed
import torch.distributed.checkpoint as checkpoints
from torch.distributed.checkpoint.staging import DefaultStager, StagingOptions
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Shard

RANKS, TENSORS, SHAPE, ROUNDS = 2, 16, (16384, 1024), 3


def sharded_state(axis: int) -> dict[str, DTensor]:
    mesh = init_device_mesh("cpu", (RANKS,))
    extent = [length // RANKS if number == axis else length for number, length in enumerate(SHAPE)]
    return {f"w{index}": DTensor.from_local(torch.full(extent, index + 1.0), mesh, [Shard(axis)]) for index in range(TENSORS)}


def typical(seconds: list[float]) -> float:
    """The slower rank's median, without the first round."""
    figure = torch.tensor(statistics.median(seconds[1:]))
    distributed.all_reduce(figure, distributed.ReduceOp.MAX)
    return float(figure)


def time_saves(stager: DefaultStager | None) -> tuple[float, float]:
    state, blocked, durable = sharded_state(0), [], []
    for _ in range(1 + ROUNDS):
        distributed.barrier()
        if distributed.get_rank() == 0:
            shutil.rmtree("torch_checkpoint", ignore_errors=True)
            os.sync()
        distributed.barrier()
        began = time.monotonic()
        saving = checkpoints.async_save(state, checkpoint_id="torch_checkpoint", async_stager=stager)
        blocked.append(time.monotonic() - began)
        saving.result()
        durable.append(time.monotonic() - began)
    return typical(blocked), typical(durable)


def time_loads() -> float:
    state, seconds = sharded_state(0), []
    for _ in range(1 + ROUNDS):
        distributed.barrier()
        began = time.monotonic()
        checkpoints.load(state, checkpoint_id="torch_checkpoint")
        seconds.append(time.monotonic() - began)
    return typical(seconds)


def measure(rank: int) -> None:
    torch.set_num_threads(1)
    distributed.init_process_group("gloo", init_method=f"file://{os.getcwd()}/torch_store", rank=rank, world_size=RANKS)
    keeping = DefaultStager(StagingOptions(use_pinned_memory=False, use_shared_memory=False, use_async_staging=False,
                                           use_non_blocking_copy=False))
    blocked, durable = zip(time_saves(None), time_saves(keeping))
    figures = {"blocked_s": min(blocked), "durable_s": min(durable), "restore_s": time_loads()}
    if rank == 0:
        print(json.dumps(figures), flush=True)
    keeping.close()
    distributed.destroy_process_group()


if __name__ == "__main__":
    torch.multiprocessing.spawn(measure, nprocs=RANKS)
