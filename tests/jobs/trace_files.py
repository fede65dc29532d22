"""Reads traces with no code of the product's."""
import gzip
import json
from collections import Counter
from pathlib import Path

from harness import TRAINCTL, run, wait_until
from trial_files import running_trial

FOREVER = "for 100000000; log a 1;"


def ctl(*arguments, **options):
    return run(TRAINCTL, *arguments, **options)


def ctl_json(*arguments):
    return json.loads(ctl(*arguments, "--json").out)


def listening_trial(rows=1):
    trial = running_trial(rows)
    wait_until((trial.path / ".requests").exists)
    return trial


def only_trace(logdir):
    (directory,) = Path(logdir).glob("plugins/profile/*")
    return Trace(directory)


class Timeline:
    """Chrome's JSON, with times as whole nanoseconds. Loading it checks that each thread's spans nest."""

    def __init__(self, text):
        self.document = json.loads(text)
        self.events = [event for event in self.document["traceEvents"] if event["ph"] != "M"]
        open_ends = {}
        for event in self.events:
            event["start"] = round(event["ts"] * 1000)
            event["end"] = event["start"] + round(event.get("dur", 0) * 1000)
            stack = open_ends.setdefault((event["pid"], event["tid"]), [])
            while stack and stack[-1]["end"] <= event["start"] and stack[-1]["end"] < event["end"]:
                stack.pop()
            assert 0 <= event["start"] <= event["end"]
            assert not stack or stack[-1]["start"] <= event["start"] <= event["end"] <= stack[-1]["end"]
            event["parent"] = stack[-1]["name"] if stack else None
            stack.append(event)

    ranks = property(lambda self: sorted({event["pid"] for event in self.events}))

    def named(self, name, rank=0):
        return [event for event in self.events if event["name"] == name and event["pid"] == rank]

    def counts(self, rank=0):
        return Counter(event["name"] for event in self.events if event["pid"] == rank)

    def steps(self, rank=0):
        return [event["args"]["step"] for event in self.named("step", rank)]


class Trace(Timeline):
    def __init__(self, directory):
        self.path = Path(directory)
        (merged,) = self.path.glob("*.trace.json.gz")
        super().__init__(gzip.decompress(merged.read_bytes()))
        self.summary = json.loads(next(self.path.glob("*summary.json")).read_text())
        self.spaces = sorted(self.path.glob("*.xplane.pb"))
