"""A Fashion-MNIST classifier with torch's DistributedDataParallel, which resumes exactly after a kill.

    trainrun -n 2 --resume-same --checkpoint-every 10s examples/torch_ddp.py
"""
import gzip
from pathlib import Path

import libtrain
import torch
import torch.distributed as dist
from torch import nn


def read_set(directory: str, name: str) -> tuple[torch.Tensor, torch.Tensor]:
    def read(kind: str, header_bytes: int) -> torch.Tensor:
        data = gzip.decompress(Path(directory, f"{name}-{kind}-ubyte.gz").read_bytes())
        return torch.frombuffer(bytearray(data), dtype=torch.uint8, offset=header_bytes)

    return read("images-idx3", 16).view(-1, 28, 28), read("labels-idx1", 8).long()


def evaluate(ctx: libtrain.Context, network: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> None:
    own = list(libtrain.shard(len(labels), ctx.get_world_rank(), ctx.get_world_size()))
    network.eval()
    with torch.no_grad():
        is_right = network(images[own] / 255).argmax(1) == labels[own]
    network.train()
    ctx.log("test/accuracy", is_right.float().mean(), weight=len(own))
    if ctx.get_world_rank() == 0 and not is_right.all():
        ctx.log_image("test/mistakes", torch.cat(list(images[own][~is_right][:8]), dim=1))


def main() -> None:
    ctx = libtrain.get_context()
    dist.init_process_group("gloo")  # trainrun has set torchrun's variables
    rank, ranks = ctx.get_world_rank(), ctx.get_world_size()
    steps, batch, seed = ctx.param("steps", 3000), ctx.param("batch", 128), ctx.param("seed", 1)
    width, evaluate_every = ctx.param("width", 256), ctx.param("evaluate_every", 500)
    data = ctx.param("data", "/usr/share/datasets/fashion-mnist")
    (images, labels), test_set = read_set(data, "train"), read_set(data, "t10k")

    torch.manual_seed(seed)
    network = nn.Sequential(nn.Flatten(), nn.Linear(28 * 28, width), nn.ReLU(), nn.Dropout(0.1), nn.Linear(width, 10))
    # Without this flag DDP regroups its gradients after a job's first step. On three ranks or more that changes how their
    # sums are rounded, so a resumed job would differ in the last bits.
    model = nn.parallel.DistributedDataParallel(network, find_unused_parameters=ranks > 2)
    optimizer = torch.optim.Adam(network.parameters(), lr=ctx.param("lr", 0.001))
    torch.manual_seed(seed + 1 + rank)  # for the dropout

    ctx.state.track(model=model, optimizer=optimizer)
    ctx.state.track_random()
    step = ctx.state.restore()
    ctx.set_total_steps(steps)

    while step < steps and not ctx.get_stop_reason():
        ctx.step(step)
        # The samples follow from the step, so their order has no state to save.
        samples = [libtrain.sample_at(seed, len(labels), step * batch + at) for at in libtrain.shard(batch, rank, ranks)]
        with ctx.span("learn"):
            loss = nn.functional.cross_entropy(model(images[samples] / 255), labels[samples])
            optimizer.zero_grad()
            # DDP takes the mean over the ranks, whose shares may differ by a sample.
            (loss * len(samples) * ranks / batch).backward()
            optimizer.step()
        ctx.log("train/loss", loss, weight=len(samples))
        step += 1
        if step % evaluate_every == 0 or step == steps:
            with ctx.span("evaluate"):
                evaluate(ctx, network, *test_set)
        ctx.state.save_if_due(step)

    if not ctx.get_stop_reason():
        ctx.state.save(step)
    ctx.finalize()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
