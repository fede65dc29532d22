"""Follows docs/tutorial.md from top to bottom, with the code and the commands of the page itself."""
import os
import re
import signal
import struct
from pathlib import Path

import pytest
from harness import BUILD, MPI_SUFFIX, MPIRUN_SETTINGS, SANITIZERS, SOURCE, Job, run, wait_until
from trial_files import all_trials

pytestmark = [pytest.mark.slow, pytest.mark.plain]

BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", (SOURCE / "docs/tutorial.md").read_text(), re.DOTALL | re.MULTILINE)
FILES = {"c": Path("fit.c"), "json": Path("sweep.json")}
# The page's MPI is the one that libtrain was built with, and its program must compile cleanly.
MPI_COMMANDS = (f'mpicc() {{ command mpicc{MPI_SUFFIX} -Wall -Wextra -Werror "$@"; }}; '
                f'mpirun() {{ command mpirun{MPI_SUFFIX} "$@"; }}; ')


def apply_change(path, change):
    old, new = ("".join(line[1:] for line in change.splitlines(keepends=True) if line[0] != other) for other in "+-")
    assert path.read_text().count(old) == 1, change
    path.write_text(path.read_text().replace(old, new))


def trials_named(start):
    return [trial for trial in all_trials() if trial.path.name.startswith(start)]


def has_a_row(trial):
    return (trial.path / "result.json").exists() and "\n" in trial.text("result.json")


def follow_the_page(env):
    """Gives what the commands printed, and the job that was left running to be killed."""
    printed, background = "", None
    for language, text in BLOCKS:
        if language in FILES:
            FILES[language].write_text(text)
        elif language == "diff":
            apply_change(FILES["c"], text)
        else:
            assert language == "sh"
            for command in text.splitlines():
                job = Job("sh", "-c", MPI_COMMANDS + command, env=env)
                if command.endswith("# leave it running"):
                    background = job
                    wait_until(lambda: any(map(has_a_row, trials_named("second"))))
                else:
                    printed += job.wait().out + job.err
                if command.startswith("kill "):
                    background.wait(128 + signal.SIGKILL)
                    assert "rank 1" in trials_named("second")[0].text("error.txt")
    return printed, background


@pytest.mark.skipif(bool(SANITIZERS), reason="the page builds its program with the plain compiler")
def test_the_tutorial_leads_to_metrics_a_kill_a_resume_and_a_sweep():
    prefix = Path("prefix").resolve()
    run("cmake", "--install", BUILD, "--prefix", prefix)
    printed, killed = follow_the_page({**MPIRUN_SETTINGS, "PATH": f"{prefix}/bin:{os.environ['PATH']}",
                                       "PKG_CONFIG_PATH": next(prefix.rglob("train.pc")).parent})

    (first,), (second,) = trials_named("first"), trials_named("second")
    plain, scanned, with_metrics, resumed = re.findall(r"^slope .*", printed, re.MULTILINE)
    assert plain == scanned == with_metrics == resumed and len(trials_named("printed")[0].curve("loss")) == 10
    assert [step for step, _ in first.curve("loss")] == list(range(1000))
    second.check_whole("loss", first.curve("loss"))

    failed, finished = second.record["attempts"]
    assert failed["failure"]["rank"] == 1 and "rank 1" in killed.err
    assert finished["status"] == "finished" and finished["first_step"] > 0
    assert re.search(r"^libtrain: .*delay_ms", printed, re.MULTILINE)
    (merged_slope,) = struct.unpack("<d", Path("fit.safetensors").read_bytes()[-8:])
    assert plain.startswith(f"slope {merged_slope:.9f},")

    rates = {trial.params["lr"]: trial for trial in all_trials() if trial.record["experiment"] == "rates"}
    assert len(rates) == 4 and rates[0.01].record["status"] == "finished"
    assert re.search(r"^best by .*: (.*)", printed, re.MULTILINE)[1] == str(rates[0.01].path)
    assert Path("report.html").stat().st_size
