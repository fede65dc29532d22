"""The real TensorBoard, with each of its loaders, watching while jobs run."""
import base64
import json
import re
import signal
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import pytest
from harness import EXAMPLE, TRAINRUN, Job, escape, start, tool, trainrun, wait_until
from trial_files import only_trial, running_trial

pytestmark = [pytest.mark.slow, pytest.mark.plain]

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Board:
    def __init__(self, fast):
        Path("train_results").mkdir(exist_ok=True)
        self.job = Job(tool("tensorboard", "tensorboard"), "--logdir", "train_results", "--host", "127.0.0.1", "--port", 0,
                       "--load_fast", fast, "--reload_interval", 1, "--samples_per_plugin", "scalars=100000")
        self.url = wait_until(lambda: re.search(r"http://127\.0\.0\.1:\d+", self.job.err), timeout=90).group()

    def get(self, path, trial=None, body=None, **query):
        if trial:
            query["run"] = f"{trial.path.parent.name}/{trial.path.name}"
        request = urllib.request.Request(f"{self.url}/data/plugin/{path}?{urllib.parse.urlencode(query)}",
                                         None if body is None else json.dumps(body).encode(), {"Content-Type": "text/plain"})
        try:
            return json.load(DIRECT.open(request))
        except urllib.error.HTTPError:
            return None

    def curve(self, trial, tag):
        return [(step, value) for _, step, value in self.get("scalars/scalars", trial, tag=tag) or []]

    def expect(self, question, answer):
        """Loading is asynchronous."""
        deadline = time.monotonic() + 30
        while question() != answer and time.monotonic() < deadline:
            time.sleep(0.1)
        assert question() == answer

    def expect_curve(self, trial, tag, points):
        self.expect(lambda: self.curve(trial, tag), points)

    def bands(self):
        layout = self.get("custom_scalars/layout") or {}
        bands = [chart["margin"]["series"][0] for category in layout.get("category", []) for chart in category["chart"]]
        return [band for band in bands if not band["value"].startswith("system/")]  # a job of over a second has those too

    def sessions(self):
        answer = self.get("hparams/session_groups", body={"allowedStatuses": [0, 1, 2, 3], "sliceSize": 100}) or {}
        return answer.get("sessionGroups", [])


@pytest.fixture(params=["true", "false"], ids=["fast loader", "Python loader"])
def board(request):
    return Board(request.param)


def test_curves_bands_and_parameters_show_while_the_job_runs(board):
    odd = 'größe, "x"'
    job = start(2, f"param double lr; param string name; param bool fast; for 10; log loss 1,3; log zero 0; log {escape(odd)} 5;"
                   "#3 log later 4,8; #6 await go; end", "--set", "lr=0.25")
    trial = running_trial(rows=6)
    board.expect_curve(trial, "loss", [(step, 2) for step in range(6)])
    Path("go").touch()
    job.wait()
    for tag, value in ("loss", 2), ("zero", 0), (odd, 5), ("spread/loss/min", 1), ("spread/loss/max", 3):
        board.expect_curve(trial, tag, [(step, value) for step in range(10)])
    board.expect(board.bands, [{"value": name, "lower": f"spread/{name}/min", "upper": f"spread/{name}/max"}
                               for name in ("loss", "later")])
    board.expect(lambda: [(row["hparams"], row["sessions"][0]["status"]) for row in board.sessions()],
                 [({"lr": 0.25, "name": "default", "fast": False}, "STATUS_SUCCESS")])


@pytest.mark.parametrize("other_axis", ["", "event seen {value} step*100;"], ids=["cut back", "rebuilt"])
def test_a_resumed_trial_shows_one_curve(board, other_axis):
    script = "for {steps}; log loss {value};" + other_axis + "save_every 10; end;"
    trainrun(2, script.format(steps=26, value=1) + "flush; barrier; exit 1", status=1)
    trial = only_trial()
    board.expect_curve(trial, "loss", [(step, 1) for step in range(26)])
    trainrun(2, script.format(steps=24, value=2), "--resume")
    expected = [(step, 1 if step < 20 else 2) for step in range(24)]
    # One TensorBoard has watched it all; another starts now.
    for viewer in board, Board(board.job.process.args[-5]):
        viewer.expect_curve(trial, "loss", expected)
        if other_axis:
            viewer.expect_curve(trial, "seen", [(100 * step, value) for step, value in expected])


def test_a_step_that_took_two_lines_ends_as_one_point(board):
    job = start(2, "for 4; log a 1; flush; log a 3; end; flush; await go")
    trial = running_trial(rows=8)
    board.expect_curve(trial, "a", [(step, 1) for step in range(4)])
    Path("go").touch()
    job.wait()
    board.expect_curve(trial, "a", [(step, 2) for step in range(4)])


def test_histograms_texts_images_and_units_are_served_also_after_a_rebuild(board):
    trainrun(2, "describe_metric lag ms 1 How%20late; for 3; log lag 1; histogram w 0,100 50,150; text note **rank**%3Cscript%3E;"
                "image picture 5 3 3; #2 flush; #2 log lag 1; #2 histogram w 7 8; end")
    trial = only_trial()

    def totals():
        return [(step, sum(count for _, _, count in buckets), buckets[0][0], buckets[-1][1])
                for _, step, buckets in board.get("histograms/histograms", trial, tag="w") or []]

    board.expect(totals, [(0, 100, 0, 149), (1, 100, 0, 149), (2, 102, 0, 149)])
    board.expect(lambda: [entry["text"] for entry in board.get("text/text", trial, tag="note") or []],
                 ["<p><strong>rank</strong>&lt;script&gt;</p>"] * 3)
    board.expect(lambda: [entry["step"] for entry in board.get("images/images", trial, tag="picture") or []], [0, 1, 2])
    served = [DIRECT.open(f"{board.url}/data/plugin/images/individualImage?{entry['query']}").read()
              for entry in board.get("images/images", trial, tag="picture")]
    assert served == [base64.b64decode(line["image"]["png"]) for line in trial.lines("summaries.json") if "image" in line]
    (tags,) = board.get("scalars/tags").values()
    assert tags["lag"]["description"] == "<p>How late</p>\n<p>Unit: ms</p>\n<p>Lower is better</p>"


def test_a_sweep_shows_with_the_union_of_its_parameters(board):
    Path("sweep.json").write_text('{"space": {"x": {"grid": [1, 2]}, "tag": "t"}}')
    trainrun(1, "report score", "--sweep", "sweep.json")
    trainrun(1, "param bool extra; log score 9")
    board.expect(lambda: sorted((value["value"], row["hparams"]) for row in board.sessions()
                                for value in row.get("metricValues", []) if value["name"]["tag"] == "score"),
                 [*((x, {"x": x, "tag": "t", "unread_params": "tag"}) for x in (1, 2)), (9, {"extra": False})])
    names = [info["name"] for info in board.get("hparams/experiment", body={})["hparamInfos"]]
    assert sorted(names) == ["extra", "tag", "unread_params", "x"]


def test_the_example_s_curves_show_while_it_trains(board):
    job = Job(TRAINRUN, "-n", 1, "--set", "epochs=1000", "--set", "samples=2000", "--keep", 1, EXAMPLE)
    trial = running_trial()
    wait_until(lambda: board.curve(trial, "train/loss") and board.curve(trial, "test/accuracy"))
    job.signal(signal.SIGTERM)
    job.wait(75)
