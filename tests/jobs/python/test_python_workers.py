"""A stop's signal reaches every process of a job, its workers too."""
import os
import signal
import sys
from pathlib import Path

import pytest
from harness import parent_of, tool, wait_until
from python_jobs import environment, run_python, shown, start_python, write_program
from slurm_jobs import executable, in_slurm
from state_files import next_steps
from trial_files import only_trial

pytestmark = pytest.mark.plain

LOADER = """
    import itertools, torch
    class Samples(torch.utils.data.Dataset):
        def __getitem__(self, index):
            time.sleep(0.02)
            return os.getpid()
    if __name__ == "__main__":
        ctx = libtrain.get_context()
        ctx.state.track(progress={})
        loader = torch.utils.data.DataLoader(Samples(), sampler=range(10 ** 9), num_workers=1, persistent_workers=True,
                                             multiprocessing_context=ctx.param("start", "fork"))
        for step, batch in enumerate(loader, ctx.state.restore()):
            ctx.step(step)
            if step == 2:
                open(f"{int(batch)}.worker", "w").close()
            ctx.state.save_if_due(step + 1)
            if ctx.get_stop_reason():
                break
"""


def workers():
    return [int(path.stem) for path in Path().glob("*.worker")]


@pytest.mark.slow
def test_slurm_s_signal_to_a_data_loader_s_workers_ends_in_a_checkpoint():
    executable("job", f"trainrun {tool('torch', 'python')} {write_program(LOADER)}; echo $? > status")
    in_slurm("""sbatch -Q -N 2 -n 2 job; await '[ $(ls | grep -c worker) = 2 ]'
                scancel --signal=TERM 1; await '[ -s status ]'; cat slurm-1.out""", env=environment())
    assert Path("status").read_text() == "75\n" and only_trial().record["status"] == "preempted"
    assert next_steps(only_trial())[-1] > 2


@pytest.mark.slow
@pytest.mark.parametrize("start, number", [("fork", signal.SIGUSR1), ("spawn", signal.SIGTERM), ("forkserver", signal.SIGTERM)])
def test_a_data_loader_s_worker_that_is_signalled_first_works_on_until_the_save(start, number):
    job = start_python(LOADER, 1, "--set", f"start={start}", python=tool("torch", "python"))
    wait_until(workers, timeout=120)
    os.kill(workers()[0], number)
    os.kill(only_trial().pid(0), number)
    job.wait(75)
    assert next_steps(only_trial())[-1] > 2 and "Traceback" not in job.err
    wait_until(lambda: not job.processes())


def test_a_worker_outlives_another_s_signal_but_not_its_rank_s_and_not_its_rank():
    job = run_python("""
        import multiprocessing, subprocess
        ctx = libtrain.get_context()
        def work(ready):
            ready.set()
            time.sleep(100)
        def signalled_worker():
            ready = multiprocessing.Event()
            (worker := multiprocessing.Process(target=work, args=[ready])).start()
            ready.wait()
            subprocess.run(["sh", "-c", f"kill {worker.pid}"])
            worker.join(0.3)
            return worker
        first, second = signalled_worker(), signalled_worker()
        alive = first.is_alive()
        first.terminate(), first.join()
        show(alive=alive, status=first.exitcode)
        ctx.finalize()
        os._exit(0)
    """, status=None)
    assert shown(job) == [dict(alive=True, status=-signal.SIGTERM)]
    wait_until(lambda: not job.processes())


@pytest.mark.parametrize("version, start", [(None, "fork"), (None, "forkserver"), ("3.14", "forkserver")])
def test_signalled_workers_work_on_and_end_with_a_rank_that_no_launcher_cleans_up_after(version, start):
    job = start_python(f"""
        import multiprocessing
        def echo(pipe):
            while True:
                pipe.send(os.getpid())
                pipe.recv()
        if __name__ == "__main__":
            ctx = libtrain.get_context()
            processes = multiprocessing.get_context("{start}")
            ours, theirs = processes.Pipe()
            processes.Process(target=echo, args=[theirs]).start()
            theirs.close()
            open(f"{{ours.recv()}}.worker", "w").close()
            while not os.path.exists("signalled"):
                time.sleep(0.01)
            time.sleep(0.5)
            ours.send("still there?")
            show(worker=ours.recv())
            os.kill(os.getpid(), signal.SIGKILL)
    """, python=tool(f"python{version}", "python") if version else sys.executable)
    worker, = wait_until(workers)
    for pid in {worker, parent_of(worker)} - {job.process.pid}:
        os.kill(pid, signal.SIGTERM)
    Path("signalled").touch()
    wait_until(lambda: not job.processes())  # before anyone has waited for the rank
    assert shown(job.wait(-signal.SIGKILL)) == [dict(worker=worker)]
