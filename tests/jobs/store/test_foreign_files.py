"""No tool harms a file that is not the trial's, whatever a copy of a trial holds."""
import json
import os
import shutil
from pathlib import Path

import pytest
from harness import TRAINCTL, run, start, trainrun
from trial_files import Trial, event_scalars, only_trial, running_trial

pytestmark = pytest.mark.about("memory")

CRASHING = "for 9; log loss step; text note hi; print line; save_every 3; first #7 flush; first #7 raise 9; end"
WHOLE = CRASHING.partition("; first")[0] + "; end"
CURVE = [(step, step) for step in range(9)]
MONITORS = {"tensorboard": {"enabled": True, "output_path": "outside"},
            "csv_monitor": {"enabled": True, "output_path": "outside"}}


def contents(*roots):
    return {path: (path.stat().st_ino, path.read_bytes()) for root in roots for path in Path(root).rglob("*") if path.is_file()}


def crashed_trial(*flags):
    trainrun(1, CRASHING, *flags, status=137)
    return only_trial()


def repair_and_resume(copy, *flags):
    run(TRAINCTL, "repair", copy.path)
    trainrun(1, WHOLE, "--resume-from", copy.path, *flags)
    copy.check_whole("loss", CURVE)
    run(TRAINCTL, "verify", copy.path)


def edit_record(trial, **changes):
    (trial.path / "trial.json").write_text(json.dumps({**trial.record, **changes}))


@pytest.mark.parametrize("copying", ["cp -al $0 copy", "cp -as $0 copy", "mkdir copy; ln -s $0/* copy"])
def test_a_copy_made_of_links_leaves_the_original_alone(copying):
    original = crashed_trial()
    with open(original.path / "result.json", "a") as file:
        file.write('{"step":')
    run("sh", "-ec", copying, original.path)
    before = contents(original.path)
    repair_and_resume(Trial(Path("copy")), "--keep", 2, "--keep-by", "loss:min")
    assert contents(original.path) == before


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("tool", ["repair", "resume", "end of job"])
def test_no_name_in_a_trial_leads_a_write_outside_it(link, tool):
    trial = crashed_trial()
    Path("theirs").mkdir()
    for name in ["result.json", "summaries.json", "superseded.json", "progress.csv", "overview.json", "error.txt",
                 "logs/rank_0.log", ".reserve", ".scratch-lines", ".scratch-events", ".scratch-empty",
                 ".scratch-progress.csv", ".trial.json.partial", ".overview.json.partial", ".error.txt.partial",
                 next(trial.path.glob("events.*")).name]:
        victim = Path("theirs", name.replace("/", "-")).resolve()
        victim.write_text("precious\n")
        (trial.path / name).unlink(missing_ok=True)
        link(victim, trial.path / name)
    before = contents("theirs")
    if tool == "repair":
        run(TRAINCTL, "repair", trial.path)
    else:
        edit_record(trial, views_complete=False)
        trainrun(1, WHOLE if tool == "resume" else "print early; exit 3", "--resume", status=0 if tool == "resume" else 3)
    assert contents("theirs") == before


@pytest.mark.parametrize("marked", [True, False])
def test_views_outside_a_trial_belong_to_the_original(marked):
    """Release 0.1 left no mark beside them."""
    Path("ds.json").write_text(json.dumps(MONITORS))
    original = crashed_trial("--config", "ds.json")
    (place,) = Path("outside").glob("*/*")
    if not marked:
        (place / ".trial").unlink(missing_ok=True)
    copy = Trial(shutil.copytree(original.path, Path("backup", original.path.name)))
    before = contents("outside")
    repair_and_resume(copy, "--config", "ds.json")
    assert contents("outside") == before

    moved = original.path.rename("moved")
    trainrun(1, WHOLE, "--resume-from", moved)
    assert event_scalars(place)["loss"] == CURVE


def test_an_edited_record_leads_nowhere():
    Path("data_2024abcd").mkdir()
    for name in "table.csv", "events.out.tfevents.1":
        Path("data_2024abcd", name).write_text("precious\n")
    trial = crashed_trial()
    (trial.path / "mine.csv").write_text("precious\n")
    before = contents("data_2024abcd")
    for place in str(Path("data_2024abcd").resolve()), ".":
        edit_record(trial, id="2024abcd", views={"tensorboard": place, "csv_monitor": place})
        run(TRAINCTL, "repair", trial.path)
        assert contents("data_2024abcd") == before and trial.text("mine.csv") == "precious\n"


def crc32c(data):
    crc = 0xffffffff
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82f63b78 if crc & 1 else 0)
    return crc ^ 0xffffffff


def edit_manifest(checkpoint, change):
    manifest = json.loads((checkpoint / ".manifest.json").read_text())
    del manifest["crc32c"]
    change(manifest)
    manifest["crc32c"] = crc32c(json.dumps(manifest, separators=(",", ":")).encode())
    (checkpoint / ".manifest.json").write_text(json.dumps(manifest))


def test_a_manifest_leads_nowhere():
    trial = crashed_trial()
    (trial.path / "notes.txt").write_text("precious\n")
    os.mkfifo("pipe")
    edit_manifest(trial.path / "checkpoint_000001", lambda manifest: manifest["files"][0].update(path="../../../../pipe"))
    edit_manifest(trial.path / "checkpoint_000000", lambda manifest: manifest["rows"]["views"]["tensorboard"].update(
        name="notes.txt", file={"size": 0, "tail_crc32c": 0}))
    job = trainrun(1, WHOLE, "--resume")
    assert "lists a file outside it" in job.err and "from checkpoint_000000" in job.err
    assert trial.text("notes.txt") == "precious\n"


@pytest.mark.parametrize("flags", ["-a", "-al"])
def test_the_copy_of_a_running_trial_is_not_locked(flags):
    job = start(1, "for 9; #4 await go; log loss step; save_every 3; end")
    original = running_trial(4)
    run("cp", flags, original.path, "copy")
    repair_and_resume(Trial(Path("copy")))
    assert "is being written" in run(TRAINCTL, "repair", original.path, status=None).err
    Path("go").touch()
    job.wait()
    original.check_whole("loss", CURVE)
