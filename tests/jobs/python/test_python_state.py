"""Checkpoints from Python, and between Python and C."""
import pytest
from harness import trainrun
from python_jobs import run_python, shown
from state_files import checks, pattern, read_state
from trial_files import all_trials, only_trial

pytestmark = pytest.mark.plain

IN_C = "tensor rows F32 7x5 rows; tensor columns BF16 3x7 columns; tensor whole I64 4; tensor step F64 -;"
TENSORS = {"rows": ("F32", [7, 5], 140), "columns": ("BF16", [3, 7], 42), "whole": ("I64", [4], 32), "step": ("F64", [], 8)}
IN_PYTHON = f"""
    import array, numpy as np
    def filled(version):
        data = {[{name: pattern(name, version, size) for name, (_, _, size) in TENSORS.items()} for version in range(3)]}[version]
        return {{"rows": np.frombuffer(data["rows"], np.float32).reshape(7, 5)[own].copy(),
                "columns": np.frombuffer(data["columns"], np.uint16).reshape(3, 7)[:, own].copy(),
                "whole": array.array("q", data["whole"]), "step": np.frombuffer(data["step"]).reshape(()).copy()}}
    ctx = libtrain.get_context()
    own = libtrain.shard(7, ctx.get_world_rank(), ctx.get_world_size())
    state = filled(ctx.param("version", 0))
    ctx.state.add("rows", state["rows"], whole_shape=[7, 5], offset=[own.start, 0])
    ctx.state.add("columns", state["columns"], whole_shape=[3, 7], offset=[0, own.start], dtype="BF16")
    ctx.state.add_all({{name: state[name] for name in ["whole", "step"]}})
"""


def test_python_restores_on_two_ranks_what_c_saved_on_three():
    trainrun(3, IN_C + "fill 1; state_save 5")
    job = run_python(IN_PYTHON + """
    found = ctx.state.find("columns")
    show(found=[found.dtype, found.shape, found.per_rank, ctx.state.find("other")], step=ctx.state.restore(),
         right=[name for name, wanted in filled(1).items() if wanted.tobytes() == state[name].tobytes()])
    """, 2, "--from-checkpoint", only_trial().path)
    assert shown(job) == [{"found": ["BF16", [3, 7], False, None], "step": 5, "right": list(TENSORS)}] * 2


def test_c_restores_on_three_ranks_what_python_saved_on_two():
    run_python(IN_PYTHON + "    ctx.state.check_replicas(); ctx.state.save(5)", 2, "--set", "version=2")
    assert read_state(only_trial().path / "checkpoint_000000") == {
        name: (dtype, shape, pattern(name, 2, size)) for name, (dtype, shape, size) in TENSORS.items()}
    job = trainrun(3, IN_C + "restore; check 2", "--from-checkpoint", only_trial().path)
    assert checks(job) == ["right"] * 3 and "restored 2 at 5" in job.out


def test_a_fenced_array_outlives_its_last_reference_its_replacement_and_the_interpreter():
    run_python("""
        import numpy as np
        ctx = libtrain.get_context()
        for version in 1, 2:
            ctx.state.add("big", np.full(40 << 20, version, np.uint8), fenced=True)
            ctx.state.save(version)
    """)
    for version, name in enumerate(only_trial().checkpoints, 1):
        assert read_state(only_trial().path / name)["big"][2] == bytes([version]) * (40 << 20)
    assert version == 2


def test_a_program_s_own_files_and_per_rank_state_come_back():
    program = """
        ctx = libtrain.get_context()
        rank, start = ctx.get_world_rank(), ctx.get_checkpoint()
        own, extra = bytearray([0 if start else rank + 1] * (rank + 1)), bytearray(b"x")
        ctx.state.add("own", own, per_rank=True)
        if start:
            ctx.state.add("extra", extra, optional=True)
            show(rank=rank, step=[ctx.state.restore(), start.next_step, start.world_size], own=list(own + extra),
                 text=(start.directory / f"{rank}.txt").read_text())
            sys.exit()
        with ctx.checkpoint(4) as directory:
            (directory / f"{rank}.txt").write_text(f"of {rank}")
        ctx.checkpoint_begin(5)
        show(vote=refusal(ctx.checkpoint_commit, rank == 0)[:9], due=ctx.should_checkpoint())
        ctx.fail("to be resumed")
    """
    assert shown(run_python(program, 2, status=1))[0] == {"vote": "rejected:", "due": False}
    assert shown(run_python(program, 2, "--resume-same")) == [
        dict(rank=rank, step=[4, 4, 2], own=[rank + 1] * (rank + 1) + [ord("x")], text=f"of {rank}") for rank in range(2)]
    assert len(all_trials()) == 1
