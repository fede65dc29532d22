"""What only the mock driver can show, and GPUs that only variables and Slurm believe in."""
import json
import re
from pathlib import Path

import pytest
from gpu_jobs import programs, run_on_gpu, toolkit
from harness import BUILD, SCRIPT, SOURCE, TRAINRUN, run, tool, trainrun
from python_jobs import run_python, shown
from slurm_jobs import SRUN, executable, in_slurm, script
from state_files import read_state
from trial_files import only_trial

pytestmark = [pytest.mark.slow, pytest.mark.plain]

STATE_BYTES = 4 * 12 * 100000 * 4


def saved(root="train_results"):
    return read_state(only_trial(root).path / only_trial(root).checkpoints[-1])


def test_saves_go_into_pinned_memory_and_a_refusal_to_pin_changes_nothing_else():
    pinned = run_on_gpu(1, "--checkpoint-every", "7steps", stream=True)
    assert (pinned["pinned_bytes"], pinned["left_pinned"], pinned["device_waits"]) == ([3 * STATE_BYTES], [0], [0])
    refused = run_on_gpu(1, "--storage", "refused", env={"MOCK_CUDA_REFUSES_PINS": 1})
    assert refused["pinned_bytes"] == [0] and refused["device_waits"] > [0] and saved("refused") == saved()
    run_on_gpu(1, "--storage", "little", "--checkpoint-memory", "1M")
    assert saved("little") == saved()


def test_a_program_with_no_gpu_loads_no_driver_and_looks_for_one_only_once():
    job = run(SCRIPT, *[f"tensor t{at} F32 2" for at in range(20)], env={"LD_LIBRARY_PATH": programs(), "LD_DEBUG": "files,libs"})
    assert job.err.count("find library=libcuda.so.1") == 1 and not re.search(r"calling init: .*libcuda", job.err)
    assert trainrun(1, "describe", env={"CUDA_VISIBLE_DEVICES": ""}).objects()[0]["gpu"] == -1


def test_python_takes_the_same_way_for_a_tensor_on_any_device():
    job = run_python(f"""
        import ctypes, torch
        from ctypes import byref, c_size_t, c_void_p
        driver = ctypes.CDLL("{programs()}/libcuda.so.1")
        context, stream, address = c_void_p(), c_void_p(), c_void_p()
        driver.cuInit(0), driver.cuDevicePrimaryCtxRetain(byref(context), 1), driver.cuCtxPushCurrent_v2(context)
        driver.cuStreamCreate(byref(stream), 1), driver.cuMemAlloc_v2(byref(address), c_size_t(12))
        driver.cuMemsetD32Async(address, 5, c_size_t(3), stream), driver.cuCtxPopCurrent_v2(byref(context))
        class OnGpu(torch.Tensor):
            is_cpu, is_cuda, data_ptr = False, True, lambda _: address.value
        ctx = libtrain.get_context()
        ctx.state.track(own={{"w": torch.zeros(3, dtype=torch.int32).as_subclass(OnGpu)}})
        ctx.state.set_stream(stream.value)
        ctx.state.save(ctx.state.restore() + 1)
        show(gpu=ctx.get_gpu())
    """, 1, python=tool("torch", "python"), env={"CUDA_VISIBLE_DEVICES": "0,1"})
    assert saved()["own.w"] == ("I32", [3], b"\5\0\0\0" * 3)
    assert shown(job)[0] == dict(gpu=0) and shown(job)[1]["device_waits"] == 0


def test_with_the_trial_s_visibility_entry_local_rank_is_each_rank_s_own():
    Path("sweep.json").write_text('{"space": {"x": {"grid": [1, 2]}}}')
    executable("trial", 'touch "sees.$LOCAL_RANK.$CUDA_VISIBLE_DEVICES"; until [ $(ls sees.* | wc -l) = 4 ]; do sleep 0.1; done')
    run(TRAINRUN, "-n", 2, "--host", "localhost:4", "--gpus-per-rank", 2, "--gpu-visibility", "trial", "--sweep", "sweep.json",
        "./trial", env={"CUDA_VISIBLE_DEVICES": "0,1,2,3,4,5,6,7"})
    assert sorted(path.name for path in Path().glob("sees.*")) == [
        "sees.0.0,2,1,3", "sees.0.4,6,5,7", "sees.1.0,2,1,3", "sees.1.4,6,5,7"]


def test_a_post_mortem_gives_the_remedy_for_a_device_that_is_not_there():
    job = run_python("""
        if libtrain.get_context().get_world_rank():
            raise RuntimeError("CUDA error: invalid device ordinal")
    """, 2, "--gpus-per-rank", 1, env={"CUDA_VISIBLE_DEVICES": "0,1"}, status=1)
    assert re.search(r"invalid device ordinal.*sees 1 GPU.*train_get_gpu, or give --gpu-visibility trial", job.err)


WAYS = [f"{request} {launch}"
        for request in ("--gres=gpu:2", "--gpus-per-node=2", "--gpus=4", "--gpus-per-task=1")
        for launch in ("trainrun", "trainrun --gpus-per-rank 1", "trainrun --gpus-per-rank 1 --gpu-visibility trial",
                       "trainrun --gpu-visibility trial", f"{SRUN} trainrun", SRUN)] + [
        f"--gpus-per-task=1 {SRUN} trainrun --gpus-per-rank 1"]


def devices_of(ranks):
    return sorted((rank["host"], rank["gpus"].split(",")[rank["gpu"]]) for rank in ranks)


def test_in_slurm_every_way_of_asking_gives_each_rank_another_device_of_its_host():
    job = in_slurm("\n".join(f"salloc -Q -N2 --ntasks-per-node 2 -n4 {way} {script('describe')}" for way in WAYS),
                   env={"FAKESLURM_GPUS": 2})
    lines = [json.loads(line) for line in job.out.splitlines() if line.startswith("{")]
    assert {way: devices_of(lines[4 * at:4 * at + 4]) for at, way in enumerate(WAYS)} == dict.fromkeys(
        WAYS, [("node0", "0"), ("node0", "1"), ("node1", "0"), ("node1", "1")])


def test_so_does_mpirun_in_a_batch_job():
    executable("job", f"trainrun --starter mpirun {script('describe')} > ranks; touch ended")
    in_slurm("sbatch -Q -N2 --ntasks-per-node 2 --gres=gpu:2 job; await '[ -e ended ]'", env={"FAKESLURM_GPUS": 2})
    assert devices_of(map(json.loads, Path("ranks").read_text().splitlines())) == [
        ("node0", "0"), ("node0", "1"), ("node1", "0"), ("node1", "1")]


@pytest.mark.parametrize("visibility, sizes", [("rank", {1}), ("trial", {2})])
def test_a_sweep_in_slurm_does_not_have_it_bind_a_trial_s_ranks_apart(visibility, sizes):
    Path("sweep.json").write_text('{"space": {}, "samples": 2}')
    executable("trial", f'{script("describe")} > $(mktemp rank.XXX); echo "$SLURMD_TRES_BIND" > bind; '
                        'until [ $(cat rank.* | wc -l) = 4 ]; do sleep 0.1; done')
    in_slurm(f"salloc -Q -N1 -n4 --gpus-per-task=1 trainrun -n 2 --sweep sweep.json --gpu-visibility {visibility} ./trial",
             env={"FAKESLURM_GPUS": 4, "FAKESLURM_CPUS": 4}, hosts=1)
    ranks = [json.loads(path.read_text()) for path in Path().glob("rank.*")]
    assert devices_of(ranks) == [("node0", gpu) for gpu in "0123"] and {len(rank["gpus"].split(",")) for rank in ranks} == sizes
    assert Path("bind").read_text() == "\n"


@pytest.mark.parametrize("nccl", [False, True])
def test_the_cuda_example_builds_and_says_that_there_is_no_gpu(nccl):
    prefix = toolkit().parents[1]
    with_nccl = ["-DWITH_NCCL", "-I", prefix / "include", "-L", prefix / "lib", "-lnccl"] * nccl
    run(prefix / "bin/nvcc", "-Werror", "all-warnings", "-Xcompiler", "-Wall,-Wextra,-Werror", SOURCE / "examples/cuda_fit.cu",
        "-I", SOURCE / "include", "-L", BUILD / "lib", "-ltrain", *with_nccl, "-Xlinker", f"-rpath={BUILD}/lib:{prefix}/lib",
        "-o", "cuda_fit", timeout=300)
    assert "this rank has no GPU" in run(TRAINRUN, "./cuda_fit", env={"CUDA_VISIBLE_DEVICES": ""}, status=1).err
