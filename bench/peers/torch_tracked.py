"""A model of 1 GiB in 1,000 tensors, on 2 ranks under trainrun: ctx.state.track, and torch's async_save in the same job."""
import json
import os
import shutil
import statistics
import time
from typing import Any, Callable

import libtrain
import torch
import torch.distributed as distributed
import torch.distributed.checkpoint as checkpoints
from torch.distributed.checkpoint.staging import DefaultStager, StagingOptions

TENSORS, ROUNDS, IDLE_STEPS = 1000, 5, 20000

ctx = libtrain.get_context()
distributed.init_process_group("gloo")
torch.set_num_threads(1)
model = torch.nn.Sequential(*(torch.nn.Linear(524, 512, bias=False) for _ in range(TENSORS)))
for parameter in model.parameters():
    torch.nn.init.ones_(parameter)
ctx.state.track(model=model)
ctx.state.restore()


def blocked_s(save: Callable[[int], Any], wait: Callable[[Any], object]) -> float:
    """The slower rank's median, without the first round."""
    seconds = []
    for step in range(1 + ROUNDS):
        ctx.barrier()
        if ctx.get_world_rank() == 0:
            shutil.rmtree("torch_checkpoint", ignore_errors=True)
            os.sync()
        ctx.barrier()
        began = time.monotonic()
        saving = save(step)
        seconds.append(time.monotonic() - began)
        wait(saving)
    return float(ctx.allreduce(statistics.median(seconds[1:]), "max"))


def torch_blocked_s(stager: DefaultStager | None) -> float:
    return blocked_s(lambda _: checkpoints.async_save(model.state_dict(), checkpoint_id="torch_checkpoint", async_stager=stager),
                     lambda saving: saving.result())


def idle_us() -> float:
    began = time.monotonic()
    for _ in range(IDLE_STEPS):
        ctx.state.save_if_due(ROUNDS + 1)
    return float(ctx.allreduce((time.monotonic() - began) / IDLE_STEPS * 1e6, "max"))


figures = {"blocked_s": blocked_s(ctx.state.save, lambda _: ctx.state.wait()), "idle_us": idle_us()}
keeping = DefaultStager(StagingOptions(use_pinned_memory=False, use_shared_memory=False, use_async_staging=False,
                                       use_non_blocking_copy=False))
figures["torch_blocked_s"] = min(torch_blocked_s(None), torch_blocked_s(keeping))
keeping.close()
if ctx.get_world_rank() == 0:
    print(json.dumps(figures), flush=True)
distributed.destroy_process_group()
