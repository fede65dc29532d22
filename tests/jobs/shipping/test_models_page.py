"""Follows docs/models.md from top to bottom, with the code and the commands of the page itself."""
import json
import os
import re
from pathlib import Path

import pytest
from harness import BUILD, SOURCE, TRAINCTL, run, tool
from python_jobs import environment, loopback_only
from state_files import next_steps
from trial_files import all_trials

pytestmark = [pytest.mark.slow, pytest.mark.plain]

BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", (SOURCE / "docs/models.md").read_text(), re.DOTALL | re.MULTILINE)


def test_the_page_leads_from_training_to_a_fine_tuned_model():
    prefix = Path("prefix").resolve()
    run("cmake", "--install", BUILD, "--prefix", prefix)
    env = {**environment(), "PATH": f"{prefix}/bin:{Path(tool('torch', 'python')).parent}:{os.environ['PATH']}",
           "PKG_CONFIG_PATH": next(prefix.rglob("train.pc")).parent}
    printed = ""
    for language, text in BLOCKS:
        if language == "sh":
            job = run(*loopback_only(), "sh", "-ec", text, env=env, timeout=300)
            printed += job.out + job.err
        else:
            Path(text.split()[1]).write_text(text)

    trials = {trial.record["name"]: trial for trial in all_trials()}
    base = trials["base"]
    stored = [json.loads(path.read_text()) for path in sorted(base.path.glob("scores/*"))]
    scores = {one["step"]: one["scores"]["eval/loss"]["value"] for one in stored}
    best = min(scores, key=scores.get)
    assert list(scores) == [100, 200, 300, 400] and next_steps(base) == sorted({best, 200, 400})
    assert f", at step {best}\n" in printed and "pinned" in run(TRAINCTL, "show", "base").out

    in_c, in_torch = re.findall(r"^4 classes, first bias .*", printed, re.MULTILINE)
    assert in_c == in_torch and not re.search("mpi|hwloc|udev", re.sub(r"=>.*", "", run("ldd", "infer").out))

    assert re.findall(r"has filled these tensors: (.*)", printed) == [
        "model.body.bias, model.body.weight", "body.bias, body.weight"]
    for name in "tuned", "from-file":
        assert [step for step, _ in trials[name].curve("train/loss")] == list(range(400))
        steps = run(tool("torch", "python"), "-c", "import libtrain, sys; stored = libtrain.open_tensors(sys.argv[1]); "
                    "print(*{stored[name].torch().item() for name in stored if name.endswith('step')})", name, env=env)
        assert steps.out == "400.0\n"
