"""What snapshots cost, and what they save."""
import json
from pathlib import Path
from statistics import mean
from typing import Any, Iterator

from harness import FAKECLUSTER, Figures, Row, forget_trials, medians, only_trial, run

EACH_STEP = "--snapshot-every", "1steps"


def launch(build: Path, flags: tuple[object, ...], *arguments: object, before: tuple[object, ...] = ()) -> Figures:
    forget_trials()
    Path("killed").unlink(missing_ok=True)
    return run(*before, build / "bin/trainrun", "-n", 2, *flags, build / "bench/bench_snapshots", *arguments)


def record_of(build: Path, flags: tuple[object, ...], steps: int, life_s: float) -> Any:
    launch(build, ("--max-restarts", 99, *flags), 64, "killed", steps, life_s)
    return json.loads((only_trial() / "trial.json").read_text())


def steps_done_again(record: Any) -> list[int]:
    """With the one that the rank was killed in."""
    attempts = record["attempts"]
    return [before["failure"]["step"] + 1 - after["first_step"] for before, after in zip(attempts, attempts[1:])]


def percent_training(record: Any) -> float:
    return float(100 * record["goodput"]["training"] / sum(record["goodput"].values()))


def savings(build: Path) -> Iterator[Row]:
    again = [steps for life_s in (0.93, 1.0, 1.07) for steps in steps_done_again(record_of(build, EACH_STEP, 30, life_s))]
    yield Row(f"most steps done again, in {len(again)} kills", "", max(again), "steps", 2, 1)
    auto = "--checkpoint-every", "auto"
    ours, without = record_of(build, auto, 750, 20), record_of(build, (*auto, "--snapshot-every", "never"), 450, 20)
    yield Row("goodput, with a kill every 20 s", "%", percent_training(ours), "%", 92, least_ratio=1)
    yield Row("the same", "%", percent_training(ours), "without snapshots", percent_training(without))
    again, again_without = steps_done_again(ours), steps_done_again(without)
    yield Row("its mean steps done again", "", mean(again), "without snapshots", mean(again_without))


def costs(build: Path) -> Iterator[Row]:
    for figure, kind, most in ("training blocked by a snapshot of 1 GiB", (), 1.25), ("the same, fenced", ("fenced",), 0.1):
        cost = launch(build, EACH_STEP, 512, "blocked", *kind)
        yield Row(figure, "ms", cost["blocked_ms"], "memcpy", cost["memcpy_ms"], most)

    def work(hosts: tuple[object, ...], before: tuple[object, ...]) -> Figures:
        runs = {every: launch(build, (*hosts, "--snapshot-every", every), 64, "computing", 600, before=before)
                for every in ("auto", "never")}
        return {f"{every} {key}": figures[key] for every, figures in runs.items() for key in ("work_s", "first_s")}

    times = medians(3, lambda: work((), ()))
    yield Row("computing, with automatic snapshots", "s", times["auto work_s"], "with none", times["never work_s"], 1.02)
    yield Row("the 100 steps before, which get new pages", "s", times["auto first_s"], "with none", times["never first_s"])
    times = medians(3, lambda: work(("--host", "node0,node1"), (FAKECLUSTER, 2)))
    yield Row("computing, with copies on 2 simulated hosts", "s", times["auto work_s"], "with none", times["never work_s"])

    def restart(*kind: str) -> float:
        flags = "--max-restarts", 1, "--snapshot-every", "never" if kind else "1steps"
        figures = launch(build, flags, 512, "restart", *kind)
        if figures["step"] != (0 if kind else 2):
            raise SystemExit("the restart was not from the last snapshot")
        return 1000 * (figures["first_step_at"] - figures["killed_at"])

    times = medians(5, lambda: {"ours": restart(), "touching": restart("touch")})
    yield Row("from a kill to the next step, with 1 GiB", "ms", times["ours"],
              "a restart that only touches it", times["touching"], 1.5)
