"""Reads a trial with no code of the product's."""
import csv
import json
import math
import struct
from pathlib import Path

from harness import wait_until

ROW_KEYS = {"step", "timestamp", "time_total_s", "training_iteration", "spread", "late", "at_step",
            "checkpoint_dir_name"}


def _refuse(constant):
    raise ValueError(f"{constant} is not strict JSON")


def metrics_of(row):
    return {name: value for name, value in row.items() if name not in ROW_KEYS and not name.startswith("system/")}


def fields(data):
    at = 0

    def varint():
        nonlocal at
        value = shift = 0
        while True:
            value |= (data[at] & 0x7F) << shift
            shift, at = shift + 7, at + 1
            if data[at - 1] < 0x80:
                return value

    while at < len(data):
        key = varint()
        if key & 7 == 0:
            yield key >> 3, varint()
        else:
            size = varint() if key & 7 == 2 else {1: 8, 5: 4}[key & 7]
            yield key >> 3, data[at:at + size]
            at += size


def event_scalars(directory):
    """Every point in the event files, as {tag: [(step, value)]}."""
    curves = {}
    for path in sorted(Path(directory).glob("*tfevents*")):
        data, at = path.read_bytes(), 0
        while at < len(data):
            (size,) = struct.unpack_from("<Q", data, at)
            assert at + 16 + size <= len(data), "torn record"
            event = dict(fields(data[at + 12:at + 12 + size]))
            for _, value in fields(event.get(5, b"")):
                value = dict(fields(value))
                if 2 in value:
                    curves.setdefault(value[1].decode(), []).append((event.get(2, 0), *struct.unpack("<f", value[2])))
            at += 16 + size
    return curves


def float32(value):
    return struct.unpack("<f", struct.pack("<f", value))[0]


def all_trials(root="train_results"):
    return [Trial(path.parent) for path in sorted(Path(root).glob("*/*/trial.json"))]


def only_trial(root="train_results"):
    (trial,) = all_trials(root)
    return trial


def running_trial(rows=1):
    wait_until(all_trials)
    trial = only_trial()
    results = trial.path / "result.json"
    wait_until(lambda: results.exists() and results.read_bytes().count(b"\n") >= rows)
    return trial


class Trial:
    def __init__(self, path):
        self.path = path.resolve()

    def text(self, name):
        return (self.path / name).read_text(errors="surrogateescape")

    record = property(lambda self: json.loads(self.text("trial.json")))
    params = property(lambda self: json.loads(self.text("params.json")))
    checkpoints = property(lambda self: sorted(path.name for path in self.path.glob("checkpoint_*")))

    def lines(self, name="result.json"):
        return [json.loads(line, parse_constant=_refuse) for line in self.text(name).splitlines()]

    def curve(self, name):
        return [(row["step"], row[name]) for row in self.lines() if name in row]

    def table(self):
        with open(self.path / "progress.csv", newline="", encoding="utf-8") as file:
            rows = list(csv.reader(file))
        assert {len(row) for row in rows} == {len(rows[0])}
        return [dict(zip(rows[0], row)) for row in rows[1:]]

    def column(self, name):
        return [(int(row["step"]), float(row[name])) for row in self.table() if row[name]]

    def events(self):
        return event_scalars(self.path)

    def pid(self, rank):
        return self.record["ranks"][rank]["pid"]

    def check_views(self, name, expected):
        """The CSV and the event files hold exactly this curve, and each step once."""
        steps = [int(row["step"]) for row in self.table()]
        assert steps == sorted(set(steps))
        for curve, tolerance in (self.column(name), 1e-14), (self.events()[name], 1e-6):
            assert [step for step, _ in curve] == [step for step, _ in expected]
            assert all(math.isclose(got, want, rel_tol=tolerance) for (_, got), (_, want) in zip(curve, expected))

    def check_whole(self, name, expected):
        assert self.curve(name) == expected
        self.check_views(name, expected)
