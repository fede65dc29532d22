"""With real torch: its tensors, its collectives, and its data loader."""
import re
from pathlib import Path

import pytest
from harness import SOURCE, TRAINRUN, run, tool, wait_until
from python_jobs import environment, loopback_only, run_python, shown
from trial_files import only_trial

pytestmark = [pytest.mark.slow, pytest.mark.plain]


def test_every_type_of_tensor_is_saved_restored_and_read():
    job = run_python("""
        import torch, warnings
        from libtrain._arrays import DTYPES
        class OnDevice(torch.Tensor):
            "It takes the way of a device's tensor that is not CUDA's, through torch's own copies."
            is_cpu = False
        def tensors(seed):
            torch.manual_seed(seed)
            return {**{dtype: (torch.rand(2, 3) * 9 - 1).clamp(0).to(getattr(torch, it[2])) for dtype, it in DTYPES.items()},
                    "parameter": torch.nn.Parameter(torch.rand(3)), "scalar": torch.rand(()), "none": torch.rand(0, 2),
                    "turned": torch.rand(1100, 1000).T, "gaps": torch.rand(9)[::2],
                    "complex": torch.rand(2, 3, dtype=torch.cfloat),
                    "channels_last": torch.rand(4, 3, 2, 2).to(memory_format=torch.channels_last),
                    "slice": torch.rand(4, 2)[1:3], "device": torch.rand(700, 1000).as_subclass(OnDevice)}
        def differing(found):
            return [name for name, it in tensors(1).items()
                    if (it.dtype, it.tolist()) != (found[name].dtype, found[name].tolist())]
        ctx = libtrain.get_context()
        ctx.state.add_all(state := tensors(2 if ctx.get_checkpoint() else 1), fenced=True)
        if ctx.state.restore():
            stored = libtrain.open(ctx.get_trial_dir()).tensors()
            show(restored=differing(state), read=differing({**{name: it.torch() for name, it in stored.items()},
                                                            "complex": torch.view_as_complex(stored["complex"].torch())}),
                 types=all(stored[dtype].dtype == dtype for dtype in DTYPES),
                 refusals=[refusal(ctx.allreduce, torch.rand(2, 3).T), refusal(ctx.allreduce, state["device"])])
        else:
            warnings.simplefilter("error")
            loss = torch.tensor([2.5], requires_grad=True)
            ctx.log({"loss": loss}, weight=loss), ctx.counter("loss", loss), ctx.write_events([("event", loss, 0)])
            ctx.log_histogram("gradient", torch.ones(2, 3, dtype=torch.bfloat16, requires_grad=True).T)
            ctx.log_image("picture", torch.zeros(3, 4, 5, dtype=torch.uint8).permute(1, 2, 0))
            ctx.state.save(1)
            ctx.state.wait()
            os.kill(os.getpid(), signal.SIGKILL)
    """, 1, "--max-restarts", 1, python=tool("torch", "python"))
    assert shown(job) == [dict(restored=[], read=[], types=True, refusals=[
        "ValueError: the array to reduce is not contiguous and row-major",
        "ValueError: the array to reduce is not in host memory"])]
    assert only_trial().curve("loss") == [(0, 2.5)] and len(only_trial().lines("summaries.json")) >= 1


def test_a_rank_that_raises_is_blamed_and_not_the_one_whose_collective_then_fails():
    job = run_python("""
        import torch, torch.distributed as dist
        ctx = libtrain.get_context()
        dist.init_process_group("gloo")
        class Samples(torch.utils.data.Dataset):
            def __getitem__(self, index):
                with ctx.span("read"):
                    return float([0, 1][ctx.get_world_rank() * (1 + index // 5)] + index)
        for epoch in range(3):
            for index, batch in enumerate(torch.utils.data.DataLoader(Samples(), sampler=range(2 + 2 * epoch), num_workers=1)):
                dist.all_reduce(batch)
                ctx.step(10 * epoch + index)
                ctx.log("sum", batch)
    """, 2, python=tool("torch", "python"), on=loopback_only(), status=1)
    failure = only_trial().record["attempts"][-1]["failure"]
    assert (failure["rank"], failure["step"]) == (1, 24) and "IndexError" in failure["message"]
    assert "list index out of range" in only_trial().text("error.txt") and "Traceback" in job.err
    assert only_trial().curve("sum")[:6] == [(0, 1), (1, 3), (10, 1), (11, 3), (12, 5), (13, 7)]
    wait_until(lambda: not job.processes())


def test_batch_statistics_under_ddp_come_back_to_each_rank_and_torch_loads_rank_0_s():
    program = """
        import torch, torch.distributed as dist, torch.distributed.checkpoint as dcp
        ctx = libtrain.get_context()
        dist.init_process_group("gloo")
        torch.manual_seed(0)
        network = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(4))
        model = torch.nn.parallel.DistributedDataParallel(network)
        ctx.state.add_all(network.state_dict())
        if ctx.state.restore():
            loaded = {name: torch.zeros_like(tensor) for name, tensor in network.state_dict().items()}
            dcp.load(loaded, storage_reader=dcp.HuggingFaceStorageReader(str(ctx.get_checkpoint().directory)))
        else:
            ctx.step(0)
            model(torch.rand(5, 3) + ctx.get_world_rank()).sum().backward()
            ctx.state.save(1)
            loaded = {}
        show(rank=ctx.get_world_rank(), **{what: {name: tensor.tolist() for name, tensor in state.items()}
                                           for what, state in dict(own=network.state_dict(), loaded=loaded).items()})
    """
    options = dict(python=tool("torch", "python"), on=loopback_only())
    job = run_python(program, 2, **options)
    saved, resumed = shown(job), shown(run_python(program, 2, "--from-checkpoint", only_trial().path, **options))
    assert "from the lowest rank's: 1.running_mean" in job.err and saved[0]["own"] != saved[1]["own"]
    assert [it["own"] for it in resumed] == [it["own"] for it in saved]
    assert [it["loaded"] for it in resumed] == [saved[0]["own"]] * 2


def test_the_script_beside_ray_s_in_the_manual_works():
    _, ours = re.findall(r"```python\n(.*?)```", (SOURCE / "docs/coming-from.md").read_text(), re.DOTALL)[:2]
    Path("fit.py").write_text(ours)
    (command,) = re.findall(r"^    trainrun (.*) python3 fit.py", (SOURCE / "docs/coming-from.md").read_text(), re.MULTILINE)
    run(*loopback_only(), TRAINRUN, *command.split(), tool("torch", "python"), "fit.py", env=environment(), timeout=240)
    losses = only_trial().curve("loss")
    assert len(losses) == 20 and losses[-1][1] < losses[0][1] / 100 and len(only_trial().checkpoints) == 2
