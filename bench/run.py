"""Prints each figure beside its baseline from the same run. docs/performance.md explains them."""
import argparse
import itertools
import json
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterator, Optional

import listing
import mlflow_sync
import python_binding
import report_page
import snapshots
from harness import FAKECLUSTER, ISOLATED, PEERS, Figures, Row, forget_trials, medians, only_trial, peer_python, run, torch_python

BY_HAND = "MPI_Reduce and fprintf"
TORCH_WRITER = "torch's SummaryWriter"
# Each with its seeds, and for those that the searchers were tuned on, Optuna's regret and our target.
SEARCH_PROBLEMS = [("branin", 150, 0.029, 0.5), ("hartmann", 150, 0.116, 0.5), ("mixed", 150, 0.021, 1.0),
                   ("rosenbrock", 50, None, None), ("styblinski", 50, None, None), ("cliff", 50, None, None)]

WINNER_PROBLEMS = ["ackley", "levy", "noisy_michalewicz", "noisy_griewank", "noisy_ackley", "noisy_levy", "conditional",
                   "noisy_conditional"]
WINNER_SEEDS = 30


class Benchmarks:
    def __init__(self, build: Path, with_peers: bool) -> None:
        self.build, self.with_peers = build, with_peers

    def trainrun(self, program: str, *arguments: object, flags: tuple[object, ...] = ()) -> Figures:
        return run(self.build / "bin/trainrun", "-n", 2, *flags, self.build / f"bench/bench_{program}", *arguments)

    def _torch_writer(self, figure: str) -> Optional[float]:
        if not self.with_peers:
            return None
        return medians(3, lambda: run(*ISOLATED, torch_python(), PEERS / "torch_writer.py"))[figure]

    def logging(self) -> Iterator[Row]:
        cost = medians(3, lambda: self.trainrun("logging"))
        yield Row("a step of 10 scalars, back to back", "ns", cost["burst_ns"], BY_HAND, cost["burst_by_hand_ns"], 1 / 20)
        yield Row("a step of 10 scalars, 1 ms apart", "ns", cost["paced_ns"], BY_HAND, cost["paced_by_hand_ns"], 1 / 15)
        yield Row("the same", "ns", cost["paced_ns"], TORCH_WRITER, self._torch_writer("paced_ns"), 1 / 150)

    def stall(self) -> Iterator[Row]:
        def once() -> Figures:
            forget_trials()
            figures = self.trainrun("logging", "stall", 5)
            check_whole(int(figures["steps"]))
            if not figures["stalled_writes"]:
                raise SystemExit("the disk did not stall")
            return figures

        cost = medians(3, once)
        yield Row("the same in the worst second of a 5 s stall", "ns", cost["during_ns"],
                  "before the stall", cost["before_ns"], 2)

    def flood(self) -> Iterator[Row]:
        steps = 300_000

        def once() -> Figures:
            forget_trials()
            figures = self.trainrun("logging", "flood", steps)
            check_whole(steps)
            return figures

        flood = medians(3, once)
        yield Row("the same in a flood, thread's CPU time", "ns", flood["thread_ns"], BY_HAND, flood["thread_by_hand_ns"], 1 / 20)
        theirs = self._torch_writer("scalars_per_s")
        yield Row("merged scalars into all three files", "k/s", flood["scalars_per_s"] / 1e3,
                  TORCH_WRITER, theirs and theirs / 1e3, least_ratio=100)

    def footprint(self) -> Iterator[Row]:
        paid = medians(3, lambda: self.trainrun("footprint", "train", 10_000))
        bare = medians(3, lambda: self.trainrun("empty_mpi", "talk", flags=("--no-mpi-spans",)))
        yield Row("CPU time added to a job of 1 ms steps", "%", 100 * paid["job_share"], "% of its training, the goal", 0.5, 1)
        yield Row("the same for rank 0 and trainrun alone", "%", 100 * paid["rank_0_share"], "% of a core", 100)
        yield Row("memory above a bare MPI program, worst rank", "MiB", paid["resident_mib"] - bare["resident_mib"],
                  "the goal", 4, 1)

    def endurance(self) -> Iterator[Row]:
        peak = self.trainrun("footprint", "long", 10_000_000)
        yield Row("peak memory in a flood of 10 million steps", "MiB", peak["late_mib"],
                  "in its first million", peak["early_mib"], 1.05)

    def growth(self) -> Iterator[Row]:
        def cpu_s(*load: int) -> float:
            forget_trials()
            figures = self.trainrun("footprint", "load", *load)
            return figures["cpu_s_0"] + figures["cpu_s_1"]

        for what, small, large in (("names", (100, 1000, 1), (100, 10_000, 1)), ("steps", (10_000, 10, 1), (100_000, 10, 1)),
                                   ("threads", (200, 1000, 2), (200, 1000, 20))):
            cost = medians(3, lambda: {"small": cpu_s(*small), "large": cpu_s(*large)})
            yield Row(f"the ranks' CPU time with 10 times the {what}", "s", cost["large"], "before", cost["small"], 10)

    def scale(self) -> Iterator[Row]:
        few, many = (run(self.build / "bench/bench_scale", ranks) for ranks in (1000, 100_000))
        for figure, unit, key in (("messages a step", "", "messages"), ("bytes received a step", "B", "bytes"),
                                  ("merging memory", "KiB", "memory_kib"), ("merging time a step", "us", "step_us")):
            yield Row(f"rank 0 of 100,000: {figure}", unit, many[key], "of 1,000 ranks", few[key], 2)
        few, many = (run(self.build / "bench/bench_scale_state", ranks) for ranks in (1000, 100_000))
        for what in "save", "restore":
            for figure, key, most in (("messages", "messages", 2), ("file operations", "file_calls", 2),
                                      ("plan and manifest, s", "plan_s", None)):
                yield Row(f"its {what}: {figure}", "", many[f"{what}_{key}"], "of 1,000 ranks", few[f"{what}_{key}"], most)

    def many_saves(self) -> Iterator[Row]:
        for what, flags in (("kept", ()), ("ranked", ("--keep", 10_000, "--keep-by", "loss:min", "--guard", "loss"))):
            forget_trials()
            cost = self.trainrun("many_saves", flags=flags)
            yield Row(f"the CPU time of the 5,000th {what} save", "ms", cost["late_ms"], "of the 100th", cost["early_ms"], 1.5)

    def spans(self) -> Iterator[Row]:
        cost = medians(3, lambda: run(self.build / "bench/bench_spans"))
        theirs: Figures = {}
        if self.with_peers:
            python = peer_python("tensorflow", "python=3.11", "tensorflow-base=2.18.0=cpu*")
            theirs = medians(3, lambda: run(*ISOLATED, python, PEERS / "tensorflow_span.py"))
        for state, key, most in ("with nothing recording", "off_ns", 0.5), ("while recording", "on_ns", 1.5):
            yield Row(f"a span {state}", "ns", cost[key], "clock_gettime", cost["clock_ns"], most)
            yield Row("the same", "ns", cost[key], "TensorFlow's, from Python", theirs.get(key))

    def sampling(self) -> Iterator[Row]:
        def share(interval: int) -> float:
            return 100 * self.trainrun("logging", "idle", 10, flags=("--sample-every", interval))["core_share"]

        shares = medians(3, lambda: {"on": share(1), "off": share(0)})
        yield Row("sampling, on the rank that reads the node", "%", shares["on"] - shares["off"], "% of a core, the goal", 0.1, 1)
        yield Row("the library's other threads, idle", "%", shares["off"], "% of a core", 100)

    def start(self) -> Iterator[Row]:
        root = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
        times = medians(15, lambda: {
            "ours": self.trainrun("recovery")["wall_s"],
            "plain": run("mpirun", "-n", 2, self.build / "bench/bench_empty_mpi", env=root)["wall_s"]})
        yield Row("an empty trial under trainrun", "ms", times["ours"] * 1e3,
                  "mpirun, empty MPI program", times["plain"] * 1e3, 0.45)

    def failure(self) -> Iterator[Row]:
        def slowest(before: tuple[object, ...], flags: tuple[object, ...]) -> float:
            runs = [run(*before, self.build / "bin/trainrun", "-n", 4, *flags,
                        self.build / "bench/bench_failure", ending, status=status)
                    for ending, status in {"crash": 139, "abort": 134, "kill": 137, "exit": 3, "vanish": 1}.items()]
            return max(figures["ended_at"] - figures["failed_at"] for figures in runs)

        yield Row("from a rank's failure to the job's end", "s", slowest((), ()), "the goal", 3, 1)
        if subprocess.run([FAKECLUSTER, "1", "true"], capture_output=True).returncode != 0:
            print("the same on simulated hosts: not run (needs namespaces)")
            return
        yield Row("the same on three simulated hosts", "s", slowest((FAKECLUSTER, 3), ("--host", "node0,node1,node2:2")),
                  "the goal", 3, 1)

    def polling(self) -> Iterator[Row]:
        poll = medians(5, lambda: self.trainrun("polling"))
        yield Row("train_should_stop", "ns", poll["poll_ns"], "MPI_Allreduce of one int", poll["allreduce_ns"], 1)

    def recorder(self) -> Iterator[Row]:
        cost = medians(3, lambda: self.trainrun("flight_recorder"))
        yield Row("recording a collective", "ns", cost["record_ns"], "the goal", 20, 1)
        yield Row("the same", "ns", cost["record_ns"], "MPI_Allreduce of one int", cost["allreduce_ns"])

    def allreduce(self) -> Iterator[Row]:
        cost = medians(3, lambda: self.trainrun("allreduce"))
        yield Row("train_allreduce_float, mean of 64 MB", "ms", cost["mean_ms"], "MPI_Allreduce of a sum", cost["mpi_ms"], 1.1)
        yield Row("the same by reduce_scatter and allgather", "ms", cost["shares_ms"], "MPI_Allreduce of a sum", cost["mpi_ms"])

    def histogram(self) -> Iterator[Row]:
        cost = medians(5, lambda: run(self.build / "bench/bench_histogram"))
        yield Row("train_log_histogram_float, a value", "ns", cost["value_ns"], "a plain loop", cost["plain_ns"], 1 / 3)

    def state(self) -> Iterator[Row]:
        def afresh(mode: str, *flags: object) -> Figures:
            forget_trials()
            return self.trainrun("state", *mode.split(), flags=flags)

        def restore(mode: str) -> Figures:
            return self.trainrun("state", mode, flags=("--from-checkpoint", only_trial(), "--storage", "restored"))

        theirs: Figures = {}
        if self.with_peers:
            theirs = run(*ISOLATED, torch_python(), PEERS / "torch_checkpoint.py", env={"GLOO_SOCKET_IFNAME": "lo"})
        save, fenced, commit = afresh("save"), afresh("fenced"), afresh("commit")
        yield Row("training blocked by a save of 1 GiB", "s", save["blocked_s"], "memcpy", save["memcpy_s"], 1.25)
        yield Row("the same", "s", save["blocked_s"], "torch's async_save, at best", theirs.get("blocked_s"), 1)
        yield Row("the same with fenced tensors", "s", fenced["blocked_s"], "memcpy", fenced["memcpy_s"], 0.1)
        for mode, target in ("save", 1.25), ("fenced", 0.1):
            what, copies = "fenced, " * (mode == "fenced"), afresh(f"{mode} replicated")
            yield Row(f"the same, {what}replicated", "s", copies["blocked_s"], "memcpy of what a rank holds",
                      copies["memcpy_s"], target)
            yield Row("the same", "s", copies["blocked_s"], "memcpy of a rank's share", copies["share_memcpy_s"])
            for layout in "sharded", "replicated":
                busy = afresh(f"{mode} {layout} computing")
                yield Row(f"ranks that compute, {what}{layout}: blocked", "s", busy["blocked_s"], "memcpy of what a rank holds",
                          busy["memcpy_s"], target)
                yield Row("all the time that they lose to the save", "s", busy["lost_s"], "the same memcpy", busy["memcpy_s"])
        yield Row("from the call until durable", "s", save["durable_s"],
                  "memcpy, write and fsync", save["memcpy_s"] + save["write_s"], 1.15)
        yield Row("the same", "s", save["durable_s"], "torch's async_save", theirs.get("durable_s"))
        yield Row("the program's own files: write and commit", "s", commit["commit_s"], "write and fsync", commit["write_s"])
        cold, warm = afresh("cold"), afresh("first")
        yield Row("blocked by the first save", "s", warm["blocked_s"], "memcpy", warm["memcpy_s"])
        yield Row("the same with no restore before it", "s", cold["blocked_s"], "memcpy", cold["memcpy_s"], 1.25)
        yield Row("peak memory that saves add to a rank", "MiB", warm["added_mib"],
                  "its share and 16 MiB", warm["share_mib"] + 16, 1)

        same, columns = restore("restore"), restore("columns")
        yield Row("a verified restore, from the page cache", "s", same["restore_s"], "a plain read", same["read_s"], 1.5)
        yield Row("the same", "s", same["restore_s"], "torch's load", theirs.get("restore_s"))
        yield Row("the same, split by columns instead", "s", columns["restore_s"], "a plain read", columns["read_s"])
        afresh("first", "-n", 3)
        other = restore("restore")
        yield Row("the same of what 3 ranks saved", "s", other["restore_s"], "a plain read", other["read_s"], 2)

    def restart(self) -> Iterator[Row]:
        def downtime(figures: Figures) -> Figures:
            return {"ms": (figures["first_step_at"] - figures["killed_at"]) * 1e3}

        ours = medians(5, lambda: downtime(self.trainrun("recovery", 10, "kill", flags=("--max-restarts", 1))))
        theirs = None
        if self.with_peers:
            theirs = medians(3, lambda: downtime(run(
                *ISOLATED, torch_python(), "-m", "torch.distributed.run", "--nproc-per-node=2", "--max-restarts=1",
                "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:29400", "--local-addr=127.0.0.1",
                PEERS / "torchrun_restart.py",
                env={"GLOO_SOCKET_IFNAME": "lo", "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"})))["ms"]
        yield Row("from a kill to the next attempt's first step", "ms", ours["ms"], "torchrun", theirs, 1 / 4)

    def snapshot_costs(self) -> Iterator[Row]:
        return snapshots.costs(self.build)

    def goodput(self) -> Iterator[Row]:
        return snapshots.savings(self.build)

    def resume(self) -> Iterator[Row]:
        # A flood crowds the readings out until the save, and columns that come after that have the CSV rebuilt.
        self.trainrun("recovery", 1_000_000, flags=("--sample-every", 0))

        def once() -> Figures:
            began, block = time.monotonic(), bytearray(1 << 20)
            for path in only_trial().iterdir():
                if path.is_file():
                    with open(path, "rb", buffering=0) as file:
                        while file.readinto(block):
                            pass
            read_s = time.monotonic() - began
            # Another command each time, or a finished trial would be left alone.
            resumed = self.trainrun("recovery", 0, time.time(), flags=("--resume",))
            return {"read_s": read_s, "resume_s": resumed["wall_s"]}

        times = medians(5, once)
        yield Row("resuming a million rows, launch to exit", "ms", times["resume_s"] * 1e3,
                  "reading its files, cached", times["read_s"] * 1e3, 2)

    def listing(self) -> Iterator[Row]:
        return listing.rows(self.build, self.with_peers)

    def python(self) -> Iterator[Row]:
        return python_binding.rows(self.build, self.with_peers)

    def tracking(self) -> Iterator[Row]:
        return python_binding.tracking_rows(self.build, self.with_peers)

    def report(self) -> Iterator[Row]:
        return report_page.rows(self.build, self.with_peers)

    def mlflow(self) -> Iterator[Row]:
        return mlflow_sync.rows(self.build, self.with_peers)

    def export(self) -> Iterator[Row]:
        def export(steps: int) -> Figures:
            forget_trials()
            self.trainrun("recovery", steps)
            return medians(3, lambda: run("/usr/bin/time", "--output=/dev/stdout", '--format={"peak_kb": %M}',
                                          "sh", "-c", 'exec "$0" export >/dev/null', self.build / "bin/trainctl"))

        small, large = export(10_000), export(1_000_000)
        theirs = None
        if self.with_peers:
            read = "import pandas, sys; [0 for _ in pandas.read_json(sys.argv[1], lines=True, chunksize=50000)]"
            theirs = run(*ISOLATED, ray_python(), "-c", read, only_trial() / "result.json")["wall_s"]
        yield Row("trainctl export of a million rows", "s", large["wall_s"], "pandas.read_json", theirs, 1)
        yield Row("its peak memory", "MB", large["peak_kb"] / 1e3, "the same for 10,000 rows", small["peak_kb"] / 1e3, 1.25)

    def _optuna(self, script: str, figure: str, *arguments: object) -> Optional[float]:
        if not self.with_peers:
            return None
        python = peer_python("optuna", "python=3.11", "optuna", "scipy", "pytorch-cpu", "greenlet")
        return run(*ISOLATED, "env", "OMP_NUM_THREADS=1", python, PEERS / script, *arguments)[figure]

    def _optuna_regrets(self, script: str, cases: list[tuple[object, ...]]) -> dict[tuple[object, ...], Optional[float]]:
        """Nothing is timed, so all cores may work. The first case goes alone, as it may have to install Optuna."""
        def regret(case: tuple[object, ...]) -> Optional[float]:
            return self._optuna(script, "regret", *case)

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            return dict(zip(cases, [regret(cases[0]), *pool.map(regret, cases[1:])]))

    def search(self) -> Iterator[Row]:
        program = self.build / "bench/bench_search"
        theirs = self._optuna("optuna_search.py", "suggestion_ms")
        yield Row("a suggestion after 1,000 trials of 10", "ms", run(program, "auto")["suggestion_ms"], "Optuna", theirs, 1 / 10)
        regrets = self._optuna_regrets("optuna_search.py", [problem[:2] for problem in SEARCH_PROBLEMS])
        for problem, seeds, published, most in SEARCH_PROBLEMS:
            theirs = regrets[problem, seeds]
            for searcher in "auto", "tpe":
                regret = run(program, searcher, problem, seeds)["regret"]
                yield Row(f"regret of {searcher} on {problem}", "", regret, "Optuna", theirs)
                if published:
                    yield Row("the same", "", regret, "the better of Optuna 4.8 and 5.0", published,
                              most if searcher == "auto" else None)

    def winner(self) -> Iterator[Row]:
        ratios, samplers = [], ("tpe", "gp")
        regrets = self._optuna_regrets("optuna_winner.py", list(itertools.product(samplers, WINNER_PROBLEMS, [WINNER_SEEDS])))
        for problem in WINNER_PROBLEMS:
            ours = run(self.build / "bench/bench_search_winner", "auto", problem, WINNER_SEEDS)["regret"]
            theirs = {name: regrets[name, problem, WINNER_SEEDS] for name in samplers}
            for name, regret in theirs.items():
                yield Row(f"regret of the winner on {problem}", "", ours, f"Optuna's {name.upper()}", regret)
            ratios += [ours / min(filter(None, theirs.values()))] if self.with_peers else []
        for most, wanted in [(1, 6), (0.5, 3)] if ratios else []:
            yield Row(f"problems with over {most} times the better one's regret", "", sum(ratio > most for ratio in ratios),
                      "the most that may have", len(ratios) - wanted, 1)

    def sweep(self) -> Iterator[Row]:
        Path("sweep.json").write_text(json.dumps({"space": {"x": {"grid": list(range(16))}}}))
        two_cores = ("taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:2])))
        ours = medians(3, lambda: run(*two_cores, self.build / "bin/trainrun", "--sweep", "sweep.json",
                                      self.build / "bench/bench_recovery"))
        theirs = None
        if self.with_peers:
            theirs = min(run(*ISOLATED, *two_cores, ray_python(), PEERS / "ray_tune.py")["wall_s"] for _ in range(2))
        yield Row("a sweep of 16 empty trials on 2 cores", "s", ours["wall_s"], "Ray Tune, reusing actors", theirs, 1 / 5)


def check_whole(steps: int) -> None:
    trial = only_trial()
    if json.loads((trial / "trial.json").read_text())["dropped"]:
        raise SystemExit("values were dropped")
    for name, lines in ("result.json", steps), ("progress.csv", steps + 1):
        if (trial / name).read_bytes().count(b"\n") != lines:
            raise SystemExit(f"{name} does not have one line for each step")
    if sum(path.read_bytes().count(b"\x0etrain/metric_9\x15") for path in trial.glob("*tfevents*")) != steps:
        raise SystemExit("the event files do not have one point for each step")


def ray_python() -> Path:
    return peer_python("ray", "python=3.11", "ray-default=2.54", "pandas", "pyarrow", "tensorboardx",
                       "fsspec", "requests", "pydantic", "psutil")


def main() -> None:
    names = [name for name in vars(Benchmarks) if not name.startswith("_") and name != "trainrun"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--peers", action="store_true", help="also run Python frameworks, installed with micromamba")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    options = parser.parse_args()
    benchmarks = Benchmarks(options.build.resolve(), options.peers)
    for name in options.only:
        with tempfile.TemporaryDirectory() as directory:
            os.chdir(directory)
            for row in getattr(benchmarks, name)():
                row.print()
            os.chdir("/")


if __name__ == "__main__":
    main()
