"""Programs that were built against earlier releases, run as they are on this library."""
import os
import re

import pytest
from harness import BUILD, SOURCE, TRAINCTL, TRAINRUN, run, trainrun
from intruders import compile_c, compiler_cache, static_line
from trial_files import only_trial

pytestmark = [pytest.mark.long, pytest.mark.plain]

TARGETS = ["script", "minimal", "read_trial", "line_fit_cpp", "line_fit_fortran", "train_static"]


def build_release(commit, targets, root):
    """That release's build, with its libraries taken away, so that only ours can be found."""
    if run("git", "-C", SOURCE, "cat-file", "-t", commit, status=None).out != "commit\n":
        pytest.skip("needs the project's history: use a full clone")
    run("sh", "-c", 'git -C "$0" archive "$1" | tar -xC "$2"', SOURCE, commit, root)
    cache = compiler_cache(root)
    run("cmake", "-S", root, "-B", root / "build", "-DCMAKE_BUILD_TYPE=None", "-DTRAIN_BUILD_TESTS=ON", env=cache, timeout=300)
    run("cmake", "--build", root / "build", "--parallel", os.cpu_count(), "--target", *targets, env=cache, timeout=600)
    (root / "build/lib").rename(root / "build/own-lib")
    (root / "build/lib").symlink_to(BUILD / "lib")
    return root / "build"


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    """Release 0.1.0."""
    return build_release("7416513", TARGETS, tmp_path_factory.mktemp("release"))


def test_a_program_of_0_2_0_saves_its_state_and_gets_snapshots(tmp_path):
    built = build_release("ba0e30f", ["script"], tmp_path)
    assert exported(built / "own-lib/libtrain.so") < exported(BUILD / "lib/libtrain.so")
    script = ("tensor w U8 9x9 rows; restore; check step; for 6; log loss 1,3; fill 4; state_save_if_due; first #4 @1 crash; end;"
              "state_save 6")
    job = trainrun(2, script, "--max-restarts", 1, "--snapshot-every", "1steps", program=built / "tests/script")
    assert "restored 1 at 4" in job.out and job.out.count(" right") == 2 and len(only_trial().checkpoints) == 1
    only_trial().check_whole("loss", [(step, 2) for step in range(6)])


def exported(library):
    return set(re.findall(r" [B-Z] (\S+)", run("nm", "-D", "--defined-only", library).out))


@pytest.mark.parametrize("name", ["libtrain.so", "libtrain_reader.so"])
def test_every_symbol_keeps_its_version(old, name):
    before, now = exported(old / "own-lib" / name), exported(BUILD / "lib" / name)
    assert len(before) > 10 and before < now


def test_its_examples_give_the_same_answers(old):
    run(TRAINRUN, "-n", 2, old / "bin/minimal")
    assert len(only_trial().curve("loss")) == 1000
    assert run(old / "bin/read_trial", only_trial().path, "loss").out.count("\nstep ") == 1000
    assert run(old / "bin/line_fit_cpp").out == run(old / "bin/line_fit_fortran").out == "y = 3.000000 x + 1.000000\n"


def test_its_test_program_logs_saves_crashes_and_resumes(old):
    script = ("init keep 1; param double lr; load; describe_metric loss nats 1 Mean; for 6; log loss 1,3; histogram w 0 10;"
              "text note hi; first #4 @1 crash; barrier; save_every 3; end")
    job = trainrun(2, script, "--max-restarts", 1, "--set", "lr=0.25", program=old / "tests/script")
    trial = only_trial()
    assert "start 3, loaded next step 3" in job.out and trial.params == {"lr": 0.25} and len(trial.checkpoints) == 1
    assert trial.record["versions"]["libtrain"] == run(TRAINCTL, "--version").out.split()[1] != "0.1.0"
    trial.check_whole("loss", [(step, 2) for step in range(6)])
    assert len(trial.lines("summaries.json")) == 12 and not (trial.path / "error.txt").exists()


def test_linked_statically_it_still_trains_and_is_told_to_relink(old):
    objects = (old / "tests/CMakeFiles/script_objects.dir").rglob("*.o")
    program = compile_c("script", *objects, *static_line(old / "own-lib/libtrain.a"))
    job = trainrun(2, "for 6; log loss 1,3; first #4 @1 crash; barrier; save_every 3; end", "--max-restarts", 1, program=program)
    assert job.err.count("relink the program") == 2 and "restart 1 of 1" in job.err
    assert only_trial().record["status"] == "finished"
    only_trial().check_whole("loss", [(step, 2) for step in range(6)])
