"""Python never saves memory that the program has left."""
import pytest
from harness import TRAINCTL, run, tool
from python_jobs import run_python, shown
from state_files import manifest_of, next_steps, said
from trial_files import only_trial

pytestmark = pytest.mark.plain

PRELUDE = """
    import array, gc, mmap, pickle, numpy as np
    ctx = libtrain.get_context()
    def verdict():
        return refusal(ctx.state.save, 1)
"""


def let_go(verdict):
    return verdict and verdict.split("added as: ")[1].split(". ")[0]


def test_the_save_names_what_was_let_go_and_nothing_that_is_still_in_use():
    job = run_python(PRELUDE + """
    class Model:
        pass
    model, flat, lent, mapped = Model(), np.zeros(8), bytearray(8), mmap.mmap(-1, 8)
    model.w, viewed, tied = np.zeros(3), memoryview(bytearray(8)).cast("f"), np.zeros(2)
    rebound, plain, typed, parts = np.zeros(3), bytearray(3), array.array("f", [0]), np.zeros(8)
    in_dict = {"in_dict": np.zeros(2), "unpickled": pickle.loads(pickle.dumps(np.zeros(1000)))}
    ctx.state.add("attribute", model.w)
    ctx.state.add("slice", flat[2:6].reshape(2, 2))
    ctx.state.add("lent", np.frombuffer(lent, np.uint8))
    ctx.state.add("part_of_view", viewed[:1])
    ctx.state.add("mapped", np.frombuffer(mapped, np.uint8))
    ctx.state.add("rebound", array=rebound)
    ctx.state.add_all({"tied_1": tied, "tied_2": tied, "plain": plain, "typed": typed, "head": parts[:4]})
    ctx.state.add_all(in_dict)
    ctx.state.restore()
    ctx.step(0)
    fine = verdict()
    rebound = rebound - 1
    in_dict.update({name: values * 2 for name, values in in_dict.items()})
    del tied, plain, typed, parts
    show(fine=fine, then=verdict())
    """)
    (result,) = shown(job)
    assert result["fine"] is None and let_go(result["then"]) == "rebound, tied_1, tied_2, plain, typed, head, in_dict, unpickled"
    assert len(only_trial().checkpoints) == 1 and not said(job, "temporary")


def test_one_rank_s_slip_fails_the_save_on_all_and_adding_it_again_mends_that():
    job = run_python(PRELUDE + """
    w = np.zeros(3)
    ctx.state.add("w", w)
    ctx.state.restore()
    ctx.step(0)
    w = w + 0 if ctx.get_world_rank() else w
    before = verdict()
    ctx.state.add("w", w)
    show(before=before, after=verdict())
    """, 2)
    assert [("rank 1: " in it["before"], let_go(it["before"]), it["after"]) for it in shown(job)] == [(True, "w", None)] * 2


def test_a_temporary_gets_one_line_unless_it_is_added_afresh_in_each_step():
    job = run_python(PRELUDE + """
    def add_position(step):
        position = np.array([step])
        ctx.state.add("position", position)
    ctx.state.add("version", np.array([3]))
    ctx.state.add_all({"seed": array.array("q", [1])})
    add_position(0)
    for step in range(ctx.state.restore(), 3):
        ctx.step(step)
        add_position(step)
        ctx.state.add("rate", np.array([0.1]), optional=True)
        ctx.state.save(step + 1)
    """, 2)
    (line,) = said(job, "temporary")
    assert line.endswith(": version, seed") and next_steps(only_trial()) == [1, 2, 3]


def test_a_stop_s_save_is_written_and_marked_and_a_restore_into_lost_memory_fails():
    program = PRELUDE + """
    w = np.zeros(3)
    ctx.state.add("w", w)
    if os.path.exists("slip"):
        w = w.astype("float32")
    ctx.state.restore()
    ctx.step(0)
    ctx.state.save(1)
    ctx.step(1)
    w = w + 1
    os.kill(os.getpid(), signal.SIGTERM)
    ctx.state.save_if_due(2)
    ctx.get_stop_reason()
    """
    job = run_python(program, 1, "--keep", 1, status=75)
    trial = only_trial()
    assert next_steps(trial) == [1, 2] and let_go(manifest_of(trial.path / trial.checkpoints[1])["flaw"]) == "w"
    assert said(job, "marked as flawed") and "; flawed: the program no longer uses" in run(TRAINCTL, "show").out
    open("slip", "w").close()
    job = run_python(program, 1, "--resume", status=1)
    assert said(job, "is flawed") and "nothing was restored: the program no longer uses" in trial.record["failure"]["message"]


@pytest.mark.parametrize("mended", [False, True])
def test_an_add_that_raises_counts_as_failed_even_if_that_is_caught(mended):
    job = run_python(PRELUDE + f"""
    w, v = np.zeros((2, 3)), np.zeros(2)
    refusal(ctx.state.add_all, {{"w": w.T, "v": v}})
    if {mended}:
        ctx.state.add("w", w)
    show(step=refusal(ctx.step, 0))
    """, status=0 if mended else 1)
    assert mended or '"w" cannot be added: the tensor \'w\' is not contiguous' in shown(job)[0]["step"]
    assert only_trial().record["status"] == ("finished" if mended else "failed")


def test_an_empty_mapping_is_warned_of():
    assert "program.py:" in said(run_python(PRELUDE + "    ctx.state.add_all({}, 'adam/')"), "empty mapping")[0]


def test_plain_python_exits_with_1_if_its_last_save_has_failed():
    job = run_python("""
        import resource
        ctx = libtrain.get_context()
        ctx.state.add("w", w := bytearray(1 << 20))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 19, 1 << 19))
        ctx.state.save(ctx.state.restore())
        print("done")
    """, status=1)
    assert job.out == "done\n" and "File too large" in only_trial().record["failure"]["message"]


@pytest.mark.slow
def test_what_torch_does_to_its_tensors():
    job = run_python("""
    import copy, torch
    ctx = libtrain.get_context()
    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.a, self.b = torch.nn.Linear(2, 2, bias=False), torch.nn.Linear(2, 2, bias=False)
            self.b.weight = self.a.weight
            self.register_buffer("mean", torch.zeros(2))
        def forward(self, x):
            self.mean = self.mean + x.detach()
            return self.a(x)
    def verdict_after(change, keeps_dict=False):
        net = Net()
        optimizer = torch.optim.Adam(net.parameters())
        net.a(torch.ones(2)).sum().backward()
        optimizer.step()
        kept, average, lent = net.state_dict(), copy.deepcopy(net.state_dict()), torch.ones(2).numpy()
        ctx.state.add_all(kept if keeps_dict else net.state_dict())
        kept = kept if keeps_dict else None
        ctx.state.add_all(average, "average/")
        ctx.state.add("lent", torch.from_numpy(lent))
        ctx.state.add("adam", optimizer.state[net.a.weight]["exp_avg"])
        ctx.step(next(steps))
        change(net, optimizer)
        return refusal(ctx.state.save, 1)
    steps = iter(range(99))
    def in_place(net, optimizer):
        net.load_state_dict(Net().state_dict()), optimizer.step(), net.mean.numpy()
    show(fine=verdict_after(in_place, True),
         double=verdict_after(lambda net, _: net.double()), kept=verdict_after(lambda net, _: net.double(), True),
         forward=verdict_after(lambda net, _: net(torch.ones(2))),
         data=verdict_after(lambda net, _: setattr(net.a.weight, "data", torch.ones(2, 2))),
         loaded=verdict_after(lambda _, optimizer: optimizer.load_state_dict(copy.deepcopy(optimizer.state_dict()))),
         shared=verdict_after(lambda net, _: net.mean.share_memory_()))
    """, python=tool("torch", "python"))
    (result,) = shown(job)
    assert "moved or freed the memory of these tensors since they were added: mean." in result.pop("shared")
    assert {name: let_go(verdict) for name, verdict in result.items()} == {
        "fine": None, "double": "mean, a.weight, b.weight", "kept": "mean, a.weight, b.weight", "forward": "mean",
        "data": "a.weight, b.weight", "loaded": "adam"}


@pytest.mark.slow
def test_memory_that_torch_cannot_resize_and_a_state_dict_that_is_trained_itself():
    job = run_python("""
    import numpy as np, torch
    ctx = libtrain.get_context()
    net, meta, donor, assigned, doubled = (torch.nn.BatchNorm1d(2) for _ in range(5))
    net.weight.detach().numpy().sum()
    torch.save(torch.ones(3), "file")
    loaded, lender = torch.load("file"), np.ones(3)
    functional, given, kept = meta.state_dict(), donor.state_dict(), doubled.state_dict()
    ctx.state.add_all({"printed": net.weight, "loaded": loaded, "lent": torch.from_numpy(lender)})
    for prefix, mapping in dict(functional=functional, given=given, kept=kept).items():
        ctx.state.add_all(mapping, prefix + ".")
    meta.to("meta"), assigned.load_state_dict(given, assign=True), doubled.double()
    del donor
    ctx.state.restore()
    untrained = refusal(ctx.state.save, 0)
    ctx.step(0)
    net.weight.data, loaded = net.weight.data + 1, loaded + 1
    functional["weight"] += 1
    doubled.weight.data += 1
    show(untrained=untrained, trained=refusal(ctx.state.save, 1))
    """, python=tool("torch", "python"), status=None)
    (result,) = shown(job)
    assert result["untrained"] is None and not said(job, "temporary")
    assert let_go(result["trained"]) == "printed, loaded, kept.weight, kept.bias, kept.running_mean, kept.running_var"
