"""ctx.state.track, with what torch really does."""
import pytest
from harness import TRAINCTL, run, tool
from python_jobs import loopback_only, run_python, shown
from state_files import said, state_files, pieces_in
from trial_files import only_trial

pytestmark = [pytest.mark.slow, pytest.mark.plain]

DIGEST = """
    import hashlib, torch, torch.distributed as dist
    from torch import nn
    def digest(value):
        if isinstance(value, dict):
            return {str(key): digest(item) for key, item in value.items()}
        if not torch.is_tensor(value):
            return repr(value)
        whole = value.full_tensor() if hasattr(value, "full_tensor") else value
        return f"{whole.dtype} {hashlib.md5(repr(whole.tolist()).encode()).hexdigest()}"
"""

# Its lines with `ctx` are all that it has of ours.
GPT = """
    class GPT(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.norm, self.head = nn.Embedding(50, 16), nn.BatchNorm1d(8), nn.Linear(16, 50, bias=False)
            self.block = nn.TransformerEncoderLayer(16, 2, 32, dropout=0.1, batch_first=True)
            self.head.weight = self.embed.weight
        def forward(self, tokens):
            mask = nn.Transformer.generate_square_subsequent_mask(8)
            return self.head(self.block(self.norm(self.embed(tokens)), mask, is_causal=True))
    if "RANK" in os.environ:
        ctx = libtrain.get_context()
        dist.init_process_group("gloo")
        torch.manual_seed(dist.get_rank())
        model = nn.parallel.DistributedDataParallel(GPT())
        groups = [{"params": [it for it in model.parameters() if (it.dim() > 1) == decays], "weight_decay": 0.1 * decays}
                  for decays in (True, False)]
        optimizer = torch.optim.AdamW(groups, lr=0.01)
        scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=40)
        scaler = torch.amp.GradScaler("cpu", growth_interval=3)
        ctx.state.track(model=model, optimizer=optimizer, scheduler=scheduler, scaler=scaler)
        ctx.state.track_random()
        first = step = ctx.state.restore()
        def digest_all():
            parts = dict(model=model.module, optimizer=optimizer, scheduler=scheduler, scaler=scaler)
            return {name: digest(part.state_dict()) for name, part in parts.items()}
        restored = digest_all()
        while step < int(os.environ.get("STEPS", 20)) and not ctx.get_stop_reason():
            ctx.step(step)
            tokens = (torch.randint(50, (4, 1)) + torch.arange(9)) % 50
            loss = nn.functional.cross_entropy(model(tokens[:, :-1]).flatten(0, 1), tokens[:, 1:].flatten())
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimizer), scaler.update(), scheduler.step()
            ctx.log("loss", loss)
            step += 1
            ctx.state.save_if_due(step)
            if step == int(os.environ.get("KILL_AT", 0)) and not first and dist.get_rank():
                os.kill(os.getpid(), signal.SIGKILL)
        ctx.state.save(step)
        show(rank=dist.get_rank(), first=first, restored=restored, state=digest_all())
    else:
        from safetensors.torch import load_file
        (model := GPT()).load_state_dict(load_file("model.safetensors"), strict=True)
        show(model=digest(model.state_dict()))
"""


def run_torch(source, ranks=None, *flags, **options):
    return run_python(DIGEST + source, ranks, *flags, python=tool("torch", "python"), on=loopback_only(), **options)


def states(job):
    return [it["state"] for it in shown(job)]


def test_a_small_gpt_goes_on_exactly_after_a_kill_resumes_on_three_ranks_and_is_exported():
    assert sum("ctx" in line for line in GPT.splitlines()) + 1 <= 10  # and the import
    whole = run_torch(GPT, 2, "--storage", "whole")
    killed = run_torch(GPT, 2, "--max-restarts", 1, "--snapshot-every", "1steps", env={"KILL_AT": 12})
    trial = only_trial()
    assert 10 <= shown(killed)[0]["first"] <= 12 and "snapshot" in killed.err and not said(killed, "restore")
    assert states(killed) == states(whole) and trial.curve("loss") == only_trial("whole").curve("loss")
    assert "Warning" not in whole.err
    stored = [name for path in state_files(trial.path / trial.checkpoints[-1]) for name, *_ in pieces_in(path)]
    assert {"model.embed.weight", "optimizer.model.embed.weight.exp_avg"} <= {*stored} and "model.head.weight" not in stored

    run(TRAINCTL, "merge", "--strip-prefix", "model.", "-o", "model.safetensors")
    assert shown(run_torch(GPT)) == [dict(model=states(whole)[0]["model"])]
    on_three = run_torch(GPT, 3, "--from-checkpoint", trial.path, env={"STEPS": 23})
    assert [it["restored"] for it in shown(on_three)] == [states(whole)[0]] * 3 and states(on_three)[0] != states(whole)[0]


def test_fsdp2_goes_from_two_ranks_to_three_and_to_one_without_it_with_the_same_whole_tensors():
    program = """
    from torch.distributed.fsdp import fully_shard
    ctx = libtrain.get_context()
    dist.init_process_group("gloo")
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(7, 7), nn.Linear(7, 7), nn.Linear(7, 1))
    model[1].weight = model[0].weight
    if ctx.get_world_size() > 1:
        fully_shard(model, mesh=dist.init_device_mesh("cpu", (ctx.get_world_size(),)))
    optimizer = torch.optim.AdamW(model.parameters())
    ctx.state.track(optimizer=optimizer, model=model)
    ctx.state.add_all({"added": model[0].bias})
    for step in range(ctx.state.restore(), 4):
        if step == 3:
            show(state=digest({"model": model.state_dict(), "optimizer": optimizer.state_dict()}))
            ctx.state.save(step)
        ctx.step(step)
        model(torch.rand(3, 7)).sum().backward()
        optimizer.step()
    """
    saved = states(run_torch(program, 2))[0]
    source = only_trial().path
    assert len(saved["optimizer"]["state"]) == 5
    for ranks in 3, 1:
        assert states(run_torch(program, ranks, "--from-checkpoint", source)) == [saved] * ranks


def test_a_gloo_thread_that_frees_its_tensor_as_python_ends_does_not_abort_the_rank():
    program = """
    import ctypes
    ctx = libtrain.get_context()
    dist.init_process_group("gloo")
    ctx.log("loss", 1)
    hold_the_lock_for = ctypes.PyDLL(None).usleep
    sys.setswitchinterval(100)
    if dist.get_rank():
        time.sleep(0.2)
        dist.all_reduce(torch.ones(3))
    else:
        dist.all_reduce(torch.ones(3), async_op=True)
        hold_the_lock_for(1_000_000)
    """
    run_torch(program, 2)
    assert only_trial().curve("loss") == [(0, 1)]


def test_unusual_modules_optimisers_and_schedulers_go_on_exactly():
    program = """
    from torch.optim import lr_scheduler
    class Odd(nn.Module):
        def __init__(self):
            super().__init__()
            self.module = nn.Conv2d(3, 4, 3).to(memory_format=torch.channels_last)
            self.lazy, self.frozen = nn.LazyLinear(2), nn.Parameter(torch.ones(1), requires_grad=False)
            self.inner = torch.compile(nn.Linear(2, 2), backend="eager")
            self.register_buffer("turn", torch.ones(3, dtype=torch.cfloat))
            self.extra = {"calls": 0}
        def forward(self, images):
            self.turn = self.turn * (0.6 + 0.8j)
            self.extra = {"calls": self.extra["calls"] + 1, "last": images.mean()}
            return self.inner._orig_mod(self.lazy(self.module(images).flatten(1))) * self.frozen
        def get_extra_state(self):
            return self.extra
        def set_extra_state(self, extra):
            self.extra = extra
    ctx = libtrain.get_context()
    torch.manual_seed(0)
    odd, lone, generator = Odd(), nn.Parameter(torch.ones(2)), torch.Generator()
    optimizers = [torch.optim.Adam([*odd.module.parameters(), odd.frozen], amsgrad=True),
                  torch.optim.SGD([*odd.lazy.parameters(), lone], 0.01, momentum=0.9),
                  torch.optim.Adafactor(odd.inner.parameters())]
    schedulers = [lr_scheduler.SequentialLR(optimizers[0], [lr_scheduler.LambdaLR(optimizers[0], lambda at: 1 / (1 + at)),
                                                            lr_scheduler.MultiStepLR(optimizers[0], [2, 2])], [2]),
                  lr_scheduler.CyclicLR(optimizers[1], 0.001, 0.01, 2)]
    plateau = lr_scheduler.ReduceLROnPlateau(optimizers[2], patience=1)
    tracked = dict(model=torch.compile(odd, backend="eager"), plateau=plateau,
                   **{f"o{at}": it for at, it in enumerate(optimizers)}, **{f"s{at}": it for at, it in enumerate(schedulers)})
    ctx.state.track(**tracked, lone={"parameter": lone}, generator=generator)
    for step in range(ctx.state.restore(), 6):
        ctx.step(step)
        (odd(torch.rand(2, 3, 5, 5, generator=generator)) * lone).sum().backward()
        for it in optimizers:
            it.step(), it.zero_grad()
        for it in schedulers:
            it.step()
        plateau.step(step)
        if step == 2:
            ctx.state.save(step + 1)
    show(state=digest({"lone": lone, **{name: it.state_dict() for name, it in tracked.items()}}))
    """
    whole = run_torch(program, 1)
    source = only_trial().path
    run(TRAINCTL, "merge", "-o", "out.safetensors", "--tensor", "model.inner.weight", "--tensor", "model.module.weight")
    resumed = run_torch(program, 1, "--from-checkpoint", source)
    assert states(resumed) == states(whole) and "libtrain:" not in whole.err and not said(resumed, "restore")


def test_an_optimiser_whose_parameters_are_shared_out_anew_finds_each_one_s_state():
    program = """
    ctx = libtrain.get_context()
    model = nn.ParameterList(torch.ones(2) for _ in range(6))
    own = list(range(ctx.get_world_rank(), 6, ctx.get_world_size()))
    optimizer = torch.optim.SGD([model[at] for at in own], lr=0, momentum=0.9)
    ctx.state.track(model=model, optimizer=optimizer)
    if not ctx.state.restore():
        sum(model[at].sum() * at for at in own).backward()
        optimizer.step()
        ctx.state.save(1)
    show(rank=ctx.get_world_rank(), state=[optimizer.state[model[at]]["momentum_buffer"][0].item() for at in own])
    """
    run_torch(program, 3)
    assert states(run_torch(program, 2, "--from-checkpoint", only_trial().path)) == [[0, 2, 4], [1, 3, 5]]


def test_from_pretrained_takes_a_merged_file_and_init_from_takes_only_the_weights():
    program = """
    from transformers import LlamaConfig, LlamaForCausalLM
    ctx = libtrain.get_context()
    model = LlamaForCausalLM(LlamaConfig(vocab_size=20, hidden_size=8, intermediate_size=8, num_hidden_layers=1,
                                         num_attention_heads=2, tie_word_embeddings=True))
    optimizer = torch.optim.AdamW(model.parameters())
    ctx.state.track(model=model, optimizer=optimizer)
    ctx.state.restore()
    if os.path.exists("export"):
        loaded, news = LlamaForCausalLM.from_pretrained("export", output_loading_info=True)
        show(state=[digest(loaded.state_dict()), digest(model.state_dict())], news=[key for key in news if news[key]],
             moments=len(optimizer.state))
    else:
        model(torch.arange(5)[None], labels=torch.arange(5)[None]).loss.backward()
        optimizer.step()
        ctx.state.save(1)
        model.config.save_pretrained("export")
        show(state=digest(model.state_dict()))
    """
    (trained,) = states(run_torch(program, 1))
    run(TRAINCTL, "merge", "--strip-prefix", "model.", "-o", "export/model.safetensors")
    assert shown(run_torch(program, 1, "--init-from", only_trial().path)) == [dict(state=[trained] * 2, news=[], moments=0)]
