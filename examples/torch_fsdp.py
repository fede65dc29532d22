"""A network that FSDP2 shards among the ranks. It resumes on any number of them.

    trainrun -n 2 --resume-same --checkpoint-every 10s examples/torch_fsdp.py
"""
import libtrain
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import fully_shard

ctx = libtrain.get_context()
dist.init_process_group("gloo")
mesh = dist.init_device_mesh("cpu", (ctx.get_world_size(),))
steps, batch = ctx.param("steps", 500), ctx.param("batch", 48)

torch.manual_seed(1)
model = nn.Sequential(nn.Linear(8, 64), nn.GELU(), nn.Linear(64, 64), nn.GELU(), nn.Linear(64, 1))
for part in model[0], model[2], model[4], model:
    fully_shard(part, mesh=mesh)
optimizer = torch.optim.AdamW(model.parameters(), lr=ctx.param("lr", 0.003))

ctx.state.track(model=model, optimizer=optimizer)
step = ctx.state.restore()
while step < steps and not ctx.get_stop_reason():
    ctx.step(step)
    own = libtrain.shard(batch, ctx.get_world_rank(), ctx.get_world_size())
    inputs = torch.randn(batch, 8, generator=torch.Generator().manual_seed(step))[own.start:own.stop]
    loss = nn.functional.mse_loss(model(inputs), inputs.square().mean(1, keepdim=True))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    ctx.log("loss", loss)
    step += 1
    ctx.state.save_if_due(step)

if not ctx.get_stop_reason():
    ctx.state.save(step)
ctx.finalize()
dist.destroy_process_group()
