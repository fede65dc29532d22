"""The context's calls, from Python."""
import json
import re
import socket
import subprocess
from pathlib import Path

import pytest
from harness import SOURCE, run, tool
from python_jobs import run_python, shown
from trial_files import all_trials, metrics_of, only_trial

pytestmark = pytest.mark.plain


def test_the_getters_parameters_and_collectives_on_three_ranks():
    Path("given.yaml").write_text("optimizer: {lr: 0.25}\nwidths: [4, 2]\n")
    job = run_python("""
        import numpy as np
        ctx = libtrain.init(experiment="é", trial="t", metadata={"seed": [1]}, params="given.yaml")
        rank, own = ctx.get_world_rank(), libtrain.shard(4, ctx.get_world_rank(), 3)
        rows, sums = np.zeros((4, 2), np.int16), np.arange(4, dtype=np.float32)
        rows[own] = rank + 1
        ctx.log("loss", rank)
        ctx.barrier()
        show(rank=rank, same=ctx is libtrain.get_context(), own=list(own), host=ctx.get_trial_resources().hosts,
             place=[ctx.get_world_size(), ctx.get_local_rank(), ctx.get_local_world_size(), ctx.get_node_rank(),
                    ctx.get_node_count()],
             names=[ctx.get_experiment_name(), ctx.get_trial_name(), ctx.get_trial_id(), ctx.get_trial_dir(), ctx.get_metadata()],
             storage=[ctx.get_storage().root, ctx.get_storage().checkpoint_dir, ctx.get_checkpoint()],
             params=repr([ctx.param("optimizer.lr", 1.0), ctx.param("steps", 5), ctx.param("amp", False), ctx.param("tag", "a"),
                          ctx.param("path", None), ctx.param("widths", [], of=int), ctx.param("betas", (0.5, 1)),
                          ctx.param("words", ["x"]), ctx.param("big", np.int64(1 << 62))]),
             reduced=[ctx.allreduce(rank), ctx.allreduce(np.full(2, rank, np.float32), "sum").tolist(),
                      ctx.allreduce_metric("loss"), ctx.broadcast(bytearray([rank]), root=2)[0]],
             rows=ctx.allgather(rows)[:, 1].tolist(), sums=ctx.reduce_scatter(sums, "sum")[own].tolist())
    """, 3, "--set", "steps=1e3", "--set", "amp=true", "--set", "tag=naïve", "--set", "words=b,c")
    trial = only_trial()
    assert shown(job) == [dict(
        rank=rank, same=True, own=own, host=[socket.gethostname()], place=[3, rank, 3, 0, 1],
        names=["é", "t", trial.record["id"], str(trial.path), {"seed": [1]}], storage=[str(trial.path.parents[1]), None, None],
        params=repr([0.25, 1000, True, "naïve", None, [4, 2], [0.5, 1.0], ["b", "c"], 1 << 62]),
        reduced=[1, [3, 3], 1, 2], rows=[1, 1, 2, 3], sums=[3 * index for index in own])
        for rank, own in enumerate([[0, 1], [2], [3]])]
    assert trial.record["status"] == "finished" and trial.params["betas"] == [0.5, 1.0]


def test_values_merge_across_ranks_and_threads_and_spans_reach_a_trace():
    run_python("""
        import threading, types, numpy as np
        ctx = libtrain.get_context()
        rank = ctx.get_world_rank()
        ctx.set_total_steps(3)
        ctx.set_reduction("ones", "sum")
        ctx.describe_metric("loss", unit="nats", better="lower")
        ctx.profiler_start()
        for step in np.arange(3):
            ctx.step(step)
            with ctx.span("load", kind="input", batch=step, share=0.5, name="a.txt"):
                ctx.instant("ready")
                ctx.counter("queue", 2)
            ctx.log("loss", np.float32(step + rank))
            ctx.log({"accuracy": rank, "minus": -1}, weight=1 + 2 * rank)
            ctx.log(types.MappingProxyType({"é": True}))
            threads = [threading.Thread(target=lambda: [ctx.log("ones", 1) for _ in range(20000)]) for _ in range(2)]
            [thread.start() for thread in threads], [thread.join() for thread in threads]
        ctx.write_events([("later", 2.5, 7)])
        ctx.profiler_export()
    """, 2)
    trial = only_trial()
    assert [metrics_of(row) for row in trial.lines() if "loss" in row] == [
        {"loss": step + 0.5, "accuracy": 0.75, "minus": -1, "é": 1, "ones": 80000} for step in range(3)]
    assert trial.curve("later") == [(7, 2.5)] and "nats" in trial.text("trial.json")
    (trace,) = trial.path.glob("plugins/profile/*/*.trace.json.gz")
    events = json.loads(subprocess.check_output(["zcat", trace]))["traceEvents"]
    loads = [event["args"] for event in events if event["name"] == "load"]
    assert sorted((args["batch"], args["share"], args["name"]) for args in loads) == [(at // 2, 0.5, "a.txt") for at in range(6)]
    assert {"ready", "queue"} <= {event["name"] for event in events}


REFUSALS = {
    "ctx.step(2)": "argument: cannot go back from step 3 to step 2",
    "ctx.step(3.5)": "TypeError",
    "ctx.step(1 << 70)": "OverflowError",
    "ctx.state.save(1 << 64)": "OverflowError",
    "ctx.log('step', 1)": "argument: .*step",
    "ctx.log('a\\0b', 1)": "ValueError: .*null",
    "ctx.log('a', '1')": "TypeError: the metric 'a' must be one number, not '1'",
    "ctx.log({'a': np.zeros(3)})": "TypeError: the metric 'a' must be one number",
    "ctx.log({7: 1})": "TypeError: a name must be a str, not 7",
    "ctx.log('a')": "TypeError: log takes",
    "ctx.log('a', 1, step=3)": "TypeError: log takes",
    "ctx.log('a', 1, weight=-1)": "argument: .*weight",
    "ctx.set_reduction('a', 'average')": "ValueError: 'average' is not one of mean, sum",
    "ctx.span('a', kind='io')": "ValueError: 'io' is not one of work, input",
    "ctx.param('lr', 1)": 'type: the parameter "lr" must be a whole number',
    "ctx.param('sizes', [])": "TypeError: .*of=",
    "ctx.param('sizes', {})": "TypeError: the default of 'sizes'",
    "ctx.log_image('i', np.zeros((2, 2)))": "ValueError: the image 'i' must be uint8",
    "ctx.log_image('i', np.zeros((3, 8, 8), np.uint8))": r"ValueError: .* of the shape \(3, 8, 8\)",
    "ctx.allreduce(np.zeros(2, int))": "TypeError: .*float32 or float64, not I64",
    "ctx.state.add('w', [1.0])": "TypeError: the tensor 'w' must have the buffer protocol or DLPack",
    "ctx.state.add('w', b'abc')": "ValueError: the tensor 'w' is read-only",
    "ctx.state.add('w', np.zeros((2, 3)).T)": "ValueError: the tensor 'w' is not contiguous",
    "ctx.state.add('w', np.zeros(2, '>f4'))": "TypeError: the tensor 'w' has a type that libtrain lacks",
    "ctx.state.add('w', np.zeros(2, complex))": "TypeError: the tensor 'w' has a type that libtrain lacks",
    "ctx.state.add('w', np.zeros(2, object))": "TypeError: the tensor 'w' has a type that libtrain lacks",
    "ctx.state.add('w', np.zeros([1] * 9))": "ValueError: the tensor 'w' has more than 8 axes",
    "ctx.state.add('w', np.zeros(2), dtype='F32')": "ValueError: .*another size",
    "ctx.state.add('w', np.zeros(2), offset=[0])": "ValueError: .*needs whole_shape and offset",
    "libtrain.shard(4, 2, 2)": "ValueError: there is no part 2 of 2",
    "libtrain.sample_at(1, 0, 0)": "ValueError: .",
    "libtrain.init()": "state: the context exists already",
    "libtrain.Context()": "TypeError: call libtrain.get_context",
    "pickle.dumps(ctx)": "TypeError: the context cannot be copied",
    "libtrain.open('nowhere')": ".*nowhere",
}


def test_a_bad_call_raises_an_error_that_names_the_cause_and_the_trial_goes_on():
    job = run_python(f"""
        import pickle, numpy as np
        ctx = libtrain.get_context()
        ctx.step(3)
        show(**{{call: refusal(eval, call, globals()) for call in {list(REFUSALS)}}})
        ctx.log("loss", 1)
        ctx.finalize()
        show(late=refusal(ctx.log, "loss", 2), again=str(pickle.loads(pickle.dumps(libtrain.Error("io", "full")))))
    """, 1, "--set", "lr=0.5")
    refusals, end = shown(job)
    assert {call: text for call, text in refusals.items() if not re.match(REFUSALS[call], text or "")} == {}
    assert end == {"late": "state: train_log was called after train_finalize", "again": "full"}
    assert only_trial().curve("loss") == [(3, 1)] and only_trial().record["status"] == "finished"


def test_values_that_are_dropped_in_a_stall_raise_nothing():
    job = run_python("""
        import itertools
        ctx = libtrain.get_context()
        writer = int(ctx.allreduce(os.getpid() if ctx.get_world_rank() == 0 else 0, "sum"))
        if ctx.get_world_rank() == 1:
            os.kill(writer, signal.SIGSTOP)
            for step in itertools.takewhile(lambda _: b"dropped" not in libtrain._library.trainer().last_error(), range(10 ** 8)):
                ctx.step(step)
                ctx.log({f"m{index}": step for index in range(20)})
            os.kill(writer, signal.SIGCONT)
    """, 2)
    assert "values are dropped" in job.err and only_trial().record["dropped"] > 0


def test_a_bad_setting_is_an_exception():
    job = run_python("show(text=refusal(libtrain.get_context))", env={"TRAIN_KEEP": "many"})
    assert re.match("setting: .*many", shown(job)[0]["text"]) and not all_trials()


@pytest.mark.parametrize("first", ["from mpi4py import MPI", "libtrain.get_context()"])
def test_it_works_with_mpi4py_whichever_starts_mpi(first):
    run_python(f"""
        {first}
        ctx = libtrain.get_context()
        for step in range(3):
            ctx.step(step)
            ctx.log("sum", ctx.get_comm().allreduce(step + ctx.get_world_rank()))
    """, 2)
    assert only_trial().curve("sum") == [(0, 1), (1, 3), (2, 5)] and only_trial().record["status"] == "finished"


def test_a_communicator_of_mpi4py_s_makes_a_trial_of_some_ranks():
    job = run_python("""
        from mpi4py import MPI
        rank = MPI.COMM_WORLD.rank
        ctx = libtrain.init(comm=MPI.COMM_WORLD.Split(0 if rank else MPI.UNDEFINED))
        ctx.log("rank", rank)
        show(rank=rank, sizes=[ctx.get_world_size(), ctx.get_comm().size])
    """, 3)
    assert [line["sizes"] for line in shown(job)] == [[1, 1], [2, 2], [2, 2]] and only_trial().curve("rank") == [(0, 1.5)]


@pytest.mark.slow
def test_the_manual_s_program_trains_and_its_reader_reads():
    page = (SOURCE / "docs/python.md").read_text()
    program, *_, reader = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    python = tool("torch", "python")
    run_python(program, 1, *re.search(r"^    trainrun -n 1 (.*) fit.py", page, re.MULTILINE)[1].split(), python=python)
    words = run_python(f"directory = {str(only_trial().path)!r}\n{reader}", python=python).out.split()
    assert words[:2] == ["finished", "0.2"] and float(words[2]) < 0.01


def test_the_structs_are_laid_out_as_in_c():
    names = {"TrialInfo": "trial_info", "CheckpointInfo": "checkpoint_info", "TensorInfo": "tensor_info"}
    job = run_python("""
        import ctypes
        show(**{name: [ctypes.sizeof(kind), {field: getattr(kind, field).offset for field, _ in kind._fields_}]
                for name, kind in vars(libtrain._abi).items() if getattr(kind, "_fields_", None)})
    """)
    (structs,) = shown(job)
    claims = []
    for name, (size, offsets) in structs.items():
        c_name = f"train_{names.get(name, name.lower())}_t"
        claims += [f"sizeof({c_name}) == {size}", *(f"offsetof({c_name}, {field}) == {at}" for field, at in offsets.items())]
    Path("layout.c").write_text("#include <train/reader.h>\n" + "".join(f'_Static_assert({it}, "");\n' for it in claims))
    run("cc", "-fsyntax-only", f"-I{SOURCE}/include", "layout.c")
    assert len(structs) > 10


def test_text_that_is_only_shown_may_hold_any_character():
    run_python(r"""
        ctx = libtrain.get_context()
        odd = "a\ud83db\0c\udcffd"
        ctx.log_text("sample", odd)
        ctx.describe_metric("loss", description=odd)
        ctx.log("loss", 1)
        ctx.fail(odd)
        """, 1, status=1)
    trial, mended = only_trial(), "a\ufffdb\ufffdc\ufffdd"
    assert [line["text"] for line in trial.lines("summaries.json")] == [mended]
    assert trial.record["metrics"]["loss"]["description"] == trial.record["failure"]["message"] == mended
