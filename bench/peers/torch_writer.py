"""torch's SummaryWriter: a step of 10 scalars 1 ms after the last, and scalars a second in a flood."""
import json
import statistics
import time

from torch.utils.tensorboard import SummaryWriter

NAMES = [f"train/metric_{index}" for index in range(10)]
FLOOD_STEPS = 3000


def log(writer: SummaryWriter, step: int) -> float:
    began = time.perf_counter()
    for name in NAMES:
        writer.add_scalar(name, step * 0.1234567890123457, step)
    return time.perf_counter() - began


with SummaryWriter("paced") as paced:
    times = []
    for step in range(1001):
        time.sleep(0.001)
        times.append(log(paced, step))

flood_began = time.perf_counter()
with SummaryWriter("flood") as flood:
    for step in range(FLOOD_STEPS):
        log(flood, step)
rate = FLOOD_STEPS * len(NAMES) / (time.perf_counter() - flood_began)
print(json.dumps({"paced_ns": statistics.median(times) * 1e9, "scalars_per_s": rate}))
