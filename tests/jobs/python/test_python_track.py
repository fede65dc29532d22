"""ctx.state.track, without torch."""
import os
import re
from pathlib import Path

import pytest
from harness import TRAINCTL, run
from python_jobs import run_python, shown
from state_files import flip_bit, said, state_files
from tensor_files import tensors_in
from trial_files import all_trials, only_trial

pytestmark = pytest.mark.plain

COUNTER = """
    import random, numpy as np
    ctx = libtrain.get_context()
    rank, history, own_generator = ctx.get_world_rank(), [], np.random.default_rng(5)
    random.seed(rank), np.random.seed(rank)
    progress = {"history": history, "best": float("inf"), "weights": np.zeros(2), "until_3": np.ones(4)}
    ctx.state.track(progress=progress, generator=own_generator)
    ctx.state.track_random()
    step = first = ctx.state.restore()
    while step < ctx.param("steps", 40):
        ctx.step(step)
        history.append([random.random(), np.random.rand(), own_generator.random()])
        progress["weights"] = progress["weights"] + 1
        progress["best"] = min(progress["best"], history[-1][0])
        if step == 3:
            del progress["until_3"]
            progress["from_3"] = np.arange(6).reshape(2, 3).T
        step += 1
        ctx.state.save_if_due(step)
        if step == ctx.param("kill_at", 0) and not first and rank == 1:
            os.kill(os.getpid(), signal.SIGKILL)
    ctx.state.save(step)
    show(rank=rank, first=first, history=history, rest=repr({**progress, "history": None}))
"""


def without_first(job):
    return [{**it, "first": None} for it in shown(job)]


@pytest.mark.parametrize("flags", [["--snapshot-every", "1steps"], ["--snapshot-every", "never", "--checkpoint-every", "5steps"]],
                         ids=["snapshot", "checkpoint"])
def test_a_dict_that_grows_and_changes_and_the_generators_go_on_exactly_after_a_kill(flags):
    killed = run_python(COUNTER, 2, "--max-restarts", 1, "--set", "kill_at=22", *flags)
    assert 15 <= shown(killed)[0]["first"] <= 22 and not said(killed, "restore")
    assert without_first(killed) == without_first(run_python(COUNTER, 2, "--storage", "whole"))


def test_another_number_of_ranks_gets_rank_0_s_values_and_generators_that_differ_and_repeat():
    before = shown(run_python(COUNTER, 2, "--set", "steps=6"))
    source = only_trial().path
    one, two = (run_python(COUNTER, 3, "--from-checkpoint", source, "--set", "steps=7") for _ in range(2))
    assert shown(one) == shown(two) and [it["history"][:6] for it in shown(one)] == [before[0]["history"]] * 3
    drawn = [number for it in shown(one) for number in it["history"][6]]
    assert len({*drawn} - {number for it in before for row in it["history"] for number in row}) == 9
    assert not said(one, "not restored")


def test_a_damaged_checkpoint_gives_way_to_the_one_before():
    run_python(COUNTER, 2, "--set", "steps=7", "--checkpoint-every", "5steps", "--trial", "t")
    flip_bit(state_files(only_trial().path / only_trial().checkpoints[-1])[1], -1)
    assert [it["first"] for it in shown(run_python(COUNTER, 2, "--resume", "--trial", "t", "--set", "steps=9"))] == [5, 5]


def test_plain_values_keep_their_types():
    program = """
        import collections, pathlib, numpy as np
        def values():
            return {"none": None, "big": 1 << 80, "nan": float("nan"), "text": "é\\0", "$": {1: (2, [3.0]), (4, "a"): {5}},
                    "bytes": b"\\xff", "complex": 1j, "path": pathlib.Path("/a"), "numpy": [np.float32(0.1), np.bool_(1)],
                    "counter": collections.Counter({3: 2}), "recent": collections.deque([1, 2], maxlen=2), "code": len,
                    "arrays": (np.ones((2, 0)), np.array(3, "int8"))}
        ctx = libtrain.get_context()
        own = {"counter": collections.Counter({3: 1}), "recent": collections.deque(maxlen=2), "code": len}
        ctx.state.track(own=own, absent=None)
        if not ctx.state.restore():
            own.clear(), own.update(values()), ctx.state.save(1)
        show(own=repr(own), wanted=repr(values()), types=[type(it).__name__ for it in own["numpy"]])
    """
    run_python(program, 1)
    (resumed,) = shown(run_python(program, 1, "--from-checkpoint", only_trial().path))
    assert resumed["own"] == resumed["wanted"] and resumed["types"][0] == "float32"


def test_a_step_with_nothing_due_reads_no_state_dict():
    job = run_python("""
        class Counted:
            reads = 0
            def state_dict(self):
                self.reads += 1
                return {}
            load_state_dict = print
        ctx = libtrain.get_context()
        ctx.state.track(counted=(counted := Counted()))
        ctx.state.restore()
        counted.reads = 0
        for step in range(100):
            ctx.step(step), ctx.state.save_if_due(step + 1)
        show(reads=counted.reads)
    """, 1, "--checkpoint-every", "40steps")
    assert shown(job) == [dict(reads=2)]


@pytest.mark.parametrize("lines, words", [
    ("ctx.state.track(a={}, b={}); ctx.state.restore()", 'has "b/values", U8 [256], but'),
    ("ctx.state.restore(); ctx.state.track(a={})", "no restore has filled, so the run would go on without them: a/values"),
    ("refusal(ctx.state.track, a=[1]); ctx.state.restore()", "a is a list, which has no state_dict"),
    ("ctx.state.track(a={'b': [object()]})", "a.b.0 is a object, which cannot be stored without pickle"),
    ("ctx.state.track(a=Broken()); refusal(ctx.state.restore)", "a could not be restored: ZeroDivisionError")],
    ids=["new", "late", "list", "object", "load"])
def test_a_resume_that_would_go_on_without_some_state_fails_and_says_why(lines, words):
    run_python("ctx = libtrain.get_context(); ctx.state.track(a={}); ctx.state.save(ctx.state.restore() + 1)", 1)
    job = run_python(f"""
        class Broken:
            state_dict, load_state_dict = dict, lambda *_: 1 / 0
        ctx = libtrain.get_context()
        {lines}
        ctx.step(1), ctx.step(2), ctx.state.save(3)
    """, 1, "--from-checkpoint", only_trial().path, status=1)
    assert words in job.err and sorted(len(trial.checkpoints) for trial in all_trials()) == [0, 1]


def test_a_value_that_cannot_be_stored_fails_a_save_but_spares_the_rest_at_a_stop():
    job = run_python("""
        ctx = libtrain.get_context()
        ctx.state.track(good=(good := {}), bad=(bad := {}))
        ctx.state.restore(), ctx.get_stop_reason()
        good["n"], bad["lock"] = 7, object()
        show(refusal=refusal(ctx.state.save, 1))
        os.kill(os.getpid(), signal.SIGTERM)
        while not ctx.get_stop_reason():
            ctx.state.save_if_due(2)
    """, 1, status=75)
    assert "the state of bad cannot be read: TypeError: bad.lock is a object" in shown(job)[0]["refusal"]
    run(TRAINCTL, "merge", "--tensor", "good*", "-o", "out.safetensors")
    assert tensors_in("out.safetensors")["good/values/rank_0"][2].strip() == b'{"state":{"n":7}}' and said(job, "flawed")


TIED = """
    import numpy as np
    ctx = libtrain.get_context()
    table = np.full((600, 1000), ctx.get_world_rank() * ctx.param("odd", 0), "float32")
    head = table.copy() if ctx.get_world_rank() == ctx.param("untied_on", -1) else table
    ctx.state.add_all({"embed": table, "head": head}, fenced=True)
    ctx.state.fence()
    if not ctx.state.restore():
        table += 1
        head[:] = table
        ctx.state.save(1)
    show(rank=ctx.get_world_rank(), means=[float(table.mean()), float(head.mean())])
"""


@pytest.mark.parametrize("given, copies", [("odd=0", 1), ("odd=1", 2), ("untied_on=1", 2)])
def test_tied_names_are_stored_once_and_come_back_under_each(given, copies):
    saved = shown(run_python(TIED, 2, "--set", given))
    trial = only_trial()
    assert sum(map(os.path.getsize, state_files(trial.path / trial.checkpoints[0]))) // 2_400_000 == copies
    run(TRAINCTL, "merge", "-o", "out.safetensors")
    merged = tensors_in("out.safetensors")
    assert merged["head"] == merged["embed"] == ("F32", [600, 1000], b"\0\0\x80\x3f" * 600_000)
    assert shown(run_python(TIED, 2, "--from-checkpoint", trial.path, "--set", "untied_on=1", "--set", "odd=9")) == saved


def test_init_from_and_merge_leave_out_what_is_only_for_a_resume():
    program = """
        import numpy as np
        ctx = libtrain.get_context()
        weights, other, moment, progress = np.zeros(1), np.zeros(1), np.zeros(1), {"best": 0}
        ctx.state.add("model.w", weights), ctx.state.add("w", other), ctx.state.add("adam", moment, resume_only=True)
        ctx.state.add("gone", np.zeros(1)), ctx.state.remove("gone")
        ctx.state.track(progress=progress)
        show(step=ctx.state.restore(), found=[weights[0], moment[0], progress["best"]], adam=bool(ctx.state.find("adam")))
        weights[0] = moment[0] = progress["best"] = ctx.param("value", 3)
        ctx.step(0), ctx.state.save(1), ctx.step(1), ctx.state.save(2)
    """
    run_python(program, 1, "--set", "hf_token=hunter2hunter2")
    source = only_trial().path
    job = run_python(program, 1, "--init-from", source)
    assert shown(job) == [dict(step=0, found=[3, 0, 0], adam=False)] and not said(job, "afresh") + said(job, "lacks")
    assert said(job, "left unread: adam, progress/values")

    def merge(*flags, status=0):
        return run(TRAINCTL, "merge", source, "-o", "out.safetensors", *flags, status=status).err

    assert "left out 2 that only a resume needs" in merge() and sorted(tensors_in("out.safetensors")) == ["model.w", "w"]
    header = Path("out.safetensors").read_bytes()[8:4096].decode()
    assert re.search(r'"step":"2","params":"{.*\\"value\\": ?3', header) and "hunter2" not in header
    assert "every name starts with 'model.'" in merge("--tensor", "model.*")
    assert "would have no name of its own" in merge("--strip-prefix", "model.", status=1)
    assert "no name starts with 'net.': there are model.w, w" in merge("--strip-prefix", "net.", status=1)
    assert "keep their names: adam" in merge("--strip-prefix", "model", "--tensor", "adam", "--tensor", "model.*")
    assert sorted(tensors_in("out.safetensors")) == ["adam", "w"]
