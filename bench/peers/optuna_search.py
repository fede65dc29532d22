"""Usage: optuna_search.py [PROBLEM SEEDS]. What bench/search.c measures, for Optuna's default sampler."""
import json
import math
import statistics
import sys
import time
from typing import Callable

import optuna

WELLS = [(1, (10, 3, 17, 3.5, 1.7, 8), (1312, 1696, 5569, 124, 8283, 5886)),
         (1.2, (0.05, 10, 17, 0.1, 8, 14), (2329, 4135, 8307, 3736, 1004, 9991)),
         (3, (3, 3.5, 1.7, 10, 17, 8), (2348, 1451, 3522, 2883, 3047, 6650)),
         (3.2, (17, 8, 0.05, 10, 0.1, 14), (4047, 8828, 8732, 5743, 1091, 381))]


def point(trial: optuna.Trial, axes: int, low: float = 0, high: float = 1) -> list[float]:
    return [trial.suggest_float(f"x{axis}", low, high) for axis in range(axes)]


def branin(trial: optuna.Trial) -> float:
    shifted, y = point(trial, 2, 0, 15)
    x = shifted - 5
    return ((y - 5.1 * x * x / (4 * math.pi**2) + 5 * x / math.pi - 6)**2
            + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x) + 10 - 5 / (4 * math.pi))


def hartmann(trial: optuna.Trial) -> float:
    u = point(trial, 6)
    return 3.322368011 - sum(depth * math.exp(-sum(scale * (x - at / 1e4)**2 for scale, x, at in zip(scales, u, centre)))
                             for depth, scales, centre in WELLS)


def mixed(trial: optuna.Trial) -> float:
    u = point(trial, 2, 0, 5)
    rate, decay, layers = u[0] - 5, u[1] - 6, trial.suggest_int("layers", 1, 12)
    floor, best_rate, best_layers = [(0.3, -1, 3), (0, -3, 8), (0.6, -4, 5)][trial.suggest_categorical("optimizer", [0, 1, 2])]
    extra = layers - best_layers
    return float(floor + (rate - best_rate + extra / 4)**2 + extra**2 / 20 + (rate + decay + 6)**2 / 4)


def rosenbrock(trial: optuna.Trial) -> float:
    x = point(trial, 4, -2, 2)
    return sum(100 * (after - before**2)**2 + (1 - before)**2 for before, after in zip(x, x[1:]))


def styblinski(trial: optuna.Trial) -> float:
    return sum((x**4 - 16 * x * x + 5 * x) / 2 + 39.16616570377 for x in point(trial, 5, -5, 5))


def cliff(trial: optuna.Trial) -> float:
    u = point(trial, 10)
    return math.nan if u[0] > 0.7 else 4 * (u[0] - 0.65)**2 + abs(u[1] - 0.3) + (u[2] - u[1])**2


def sphere(trial: optuna.Trial) -> float:
    return sum((x - 0.3)**2 for x in point(trial, 10))


def regret(problem: Callable[[optuna.Trial], float], seed: int) -> float:
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(problem, n_trials=100)
    return float(study.best_value)


def suggestion_ms() -> float:
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=1))
    study.optimize(sphere, n_trials=1000)
    study.sampler = optuna.samplers.TPESampler(seed=1)
    times = []
    for _ in range(100):
        began = time.thread_time()
        trial = study.ask()
        loss = sphere(trial)
        times.append(time.thread_time() - began)
        study.tell(trial, loss)
    return 1e3 * statistics.median(times)


optuna.logging.set_verbosity(optuna.logging.ERROR)
if len(sys.argv) == 1:
    print(json.dumps({"suggestion_ms": suggestion_ms()}))
else:
    problems = {each.__name__: each for each in (branin, hartmann, mixed, rosenbrock, styblinski, cliff)}
    print(json.dumps({"regret": statistics.median(regret(problems[sys.argv[1]], seed) for seed in range(int(sys.argv[2])))}))
