"""Usage: optuna_winner.py tpe|gp PROBLEM SEEDS. What bench/search_winner.c measures, for Optuna's samplers."""
import json
import math
import random
import statistics
import sys
import warnings
from typing import Callable

import optuna
import torch

TRIALS = 60
Draw = Callable[[str, float, float], float]


def ackley(draw: Draw, axes: int) -> float:
    x = [draw(f"ackley{axis}", -32.768, 32.768) for axis in range(axes)]
    return (20 - 20 * math.exp(-0.2 * math.sqrt(sum(it * it for it in x) / axes))
            + math.e - math.exp(sum(math.cos(2 * math.pi * it) for it in x) / axes))


def levy(draw: Draw, axes: int) -> float:
    w = [1 + (draw(f"levy{axis}", -10, 10) - 1) / 4 for axis in range(axes)]
    return (math.sin(math.pi * w[0])**2 + sum((it - 1)**2 * (1 + 10 * math.sin(math.pi * it + 1)**2) for it in w[:-1])
            + (w[-1] - 1)**2 * (1 + math.sin(2 * math.pi * w[-1])**2))


def michalewicz(draw: Draw) -> float:
    x = [draw(f"x{axis}", 0, math.pi) for axis in range(4)]
    return 3.698857098 - sum(math.sin(it) * math.sin((axis + 1) * it * it / math.pi)**20 for axis, it in enumerate(x))


def griewank(draw: Draw) -> float:
    x = [draw(f"x{axis}", -600, 600) for axis in range(6)]
    return 1 + sum(it * it for it in x) / 4000 - math.prod(math.cos(it / math.sqrt(axis + 1)) for axis, it in enumerate(x))


def regret_at(problem: str, draw: Draw, choose: Callable[[], int]) -> float:
    if problem == "conditional":
        return levy(draw, 3) + 1 if choose() else ackley(draw, 3)
    if problem in ("ackley", "levy"):
        return ackley(draw, 5) if problem == "ackley" else levy(draw, 8)
    return michalewicz(draw) if problem == "michalewicz" else griewank(draw)


def deviation_of(problem: str) -> float:
    source = random.Random(0)
    return statistics.pstdev(regret_at(problem, lambda _, low, high: source.uniform(low, high), lambda: source.randrange(2))
                             for _ in range(100_000))


def winner_s_regret(sampler: str, problem: str, noise: float, seed: int) -> float:
    source, regrets = random.Random(seed), []

    def objective(trial: optuna.Trial) -> float:
        regrets.append(regret_at(problem, trial.suggest_float, lambda: int(trial.suggest_categorical("which", [0, 1]))))
        return regrets[-1] + source.gauss(0, noise)

    study = optuna.create_study(sampler=optuna.samplers.GPSampler(seed=seed) if sampler == "gp"
                                else optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, n_trials=TRIALS)
    return regrets[int(study.best_trial.number)]


def main(sampler: str, name: str, seeds: str) -> None:
    problem = name.removeprefix("noisy_")
    noise = deviation_of(problem) / 10 if problem != name else 0
    print(json.dumps({"regret": statistics.median(winner_s_regret(sampler, problem, noise, seed) for seed in range(int(seeds)))}))


warnings.simplefilter("ignore")
optuna.logging.set_verbosity(optuna.logging.ERROR)
torch.set_num_threads(1)
main(*sys.argv[1:])
