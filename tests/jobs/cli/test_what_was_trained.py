"""The tools say how many steps a trial took, and which of its parameters played no part."""
import json
from pathlib import Path

import pytest
from commands import ctl, make
from harness import start, trainrun, wait_until
from trial_files import only_trial

pytestmark = pytest.mark.about("memory")

EVERY_TENTH = "".join(f"#{step} log loss 1;" for step in range(0, 100, 10))


def listed():
    return json.loads(ctl("ls", "--json").out)


def test_steps_without_a_row_count():
    job = trainrun(2, f"for 100; {EVERY_TENTH} first #55 barrier; first #55 exit 1; save_every 50; end", "--max-restarts", 1)
    assert "100 steps in" in job.err and "100 steps in" in ctl("show").out and listed()[0]["steps"] == 100
    assert ctl("ls", "--where", "steps=100").out.splitlines()[1].split()[4] == "100"
    ctl("report", "-o", "page.html")
    assert '"steps":100' in Path("page.html").read_text()


@pytest.mark.parametrize("script, steps", [("step 1; log a 1; step 2; step 3", 3), ("event a 1 4096; event a 1 8192", 2),
                                           ("for 9; #4 exit 1; log a 1; end", 4)])
def test_they_count_from_the_program_s_first(script, steps):
    trainrun(1, script, status=None)
    assert listed()[0]["steps"] == steps


def test_a_parameter_that_was_never_read_is_marked():
    make("right", "param double lr; log loss 1", lr=0.1)
    typo = make("typo", "param double lr; log loss 2; exit 1", status=1, Lr=0.2)
    for words in ["ls"], ["compare"]:
        job = ctl(*words)
        assert " *0.2 " in job.out and "*0.1" not in job.out and "with * was given, but the program has not read it" in job.err
    assert "Lr=0.2 (unread)" in ctl("plot").out and "Lr = 0.2 (unread)\n" in ctl("show", "typo").out
    assert [trial["unread_params"] for trial in listed()] == [[], ["Lr"]]
    assert b"unread_params" in next(typo.path.glob("events.*")).read_bytes()


def test_one_that_was_read_before_the_first_row_is_not_marked_for_tensorboard():
    # The record has just been saved when it is read, and is not due again for a second.
    start(1, "total 9; flush; sleep 0.2; param double lr; log loss 1; flush; touch logged; await never", "--set", "lr=0.25")
    wait_until(Path("logged").exists)
    events = wait_until(lambda: [data for path in only_trial().path.glob("events.*") if b"loss" in (data := path.read_bytes())])
    assert b"lr" in events[0] and b"unread_params" not in events[0]


def test_one_that_any_attempt_has_read_is_not():
    trainrun(1, "first param double scale; for 4; #3 param double late; first #2 exit 1; save; end", "--set", "scale=2",
             "--set", "late=3", status=1)
    assert listed()[0]["unread_params"] == ["late"]
    trainrun(1, "first param double scale; for 4; #3 param double late; end", "--resume")
    assert listed()[0]["unread_params"] == [] and only_trial().params == {"scale": 2, "late": 3}


def test_a_word_means_a_trial_of_the_given_storage_before_a_folder():
    trainrun(1, "tensor w F32 2; state_save", "--storage", "X", "--trial", "c")
    trainrun(1, "log a 1", "--storage", "c")
    assert ctl("show", "--storage", "X", "c").out.startswith(f"{only_trial('X').path}\n")
    assert ctl("show", "--storage", "X", "./c").out.startswith(f"{only_trial('c').path}\n")
