"""Secrets are planted by each route, and looked for in every byte that is stored, reported or sent."""
import base64
import gzip
import json
import os
import re
import shutil
import stat
import sys
import zlib
from pathlib import Path

import pytest
from commands import ctl
from harness import SOURCE, TEST_PACKAGES, TRAINRUN, alone, need, run, start, trainrun, wait_until
from python_jobs import environment, write_program
from trial_files import Trial, all_trials, only_trial

pytestmark = [pytest.mark.slow, pytest.mark.about("memory")]

PLANTED = re.compile(rb"pl4nted\w*")


def planted(route):
    return f"pl4nted_{route}"


def found_in(data):
    """A report packs its data."""
    found = set(PLANTED.findall(data))
    for packed in re.findall(rb"[A-Za-z0-9+/]{40,}={0,2}", data):
        for unpack in bytes, gzip.decompress, zlib.decompress, lambda raw: zlib.decompress(raw, -15):
            try:
                found |= set(PLANTED.findall(unpack(base64.b64decode(packed))))
            except (ValueError, OSError, EOFError, zlib.error):
                pass
    return found


def check_none_below(directory):
    files = [path for path in Path(directory).rglob("*") if path.is_file() and not path.match("logs/rank_*.log")]
    assert files and not {str(path): found for path in files if (found := found_in(path.read_bytes()))}


def check_none_is_reported():
    Path("reported").mkdir()
    ctl("report", "-o", "reported/report.html")
    commands = [["ls", "--wide"], ["ls", "--json"], ["compare", "--json", "--metric", "loss"]]
    commands += [[*words, trial.path] for trial in all_trials()
                 for words in (["show"], ["show", "--json"], ["export", "--texts"])]
    for index, words in enumerate(commands):
        job = ctl(*words)
        Path(f"reported/{index}").write_text(job.out + job.err)
    check_none_below("reported")


def check_none_is_sent(mlflow):
    mlflow.sync()
    sent = mlflow.requests_text().encode()
    assert b"libtrain.command" in sent and b"[redacted-secret]" in sent and not found_in(sent)


def git(*words):
    need(shutil.which("git"), "git", TEST_PACKAGES)
    return run("git", "-c", "user.name=t", "-c", "user.email=t@localhost", *words)


def commit(**files):
    git("init")
    for name, text in files.items():
        Path(name).write_text(text)
    git("add", *files)
    git("commit", "-m", "start")


PROGRAM = '''
import glob
ctx = libtrain.get_context()
got = {name: ctx.param(name, "") for name in ("hf_token", "db.password", "data", "eos_token")}
got["wandb_api_key"] = ctx.param("wandb_api_key", "pl4nted_" + "default")
ctx.param("max_tokens", 1)
ctx.state.add("w", bytearray(4))
step = ctx.state.restore()
show(**got, argv=sys.argv[1:], metadata=ctx.get_metadata(), variable=os.environ["MY_SECRET"])
ctx.step(step)
ctx.log("loss", 1)
ctx.log_text("config", f"{list(got.values())} {sys.argv} {os.environ['HF_TOKEN']}")
ctx.state.save(step + 1)
ctx.state.wait()
while not glob.glob("train_results/*/*/*.diff"):
    time.sleep(0.01)
mine = "pl4nted_" + "exception"
raise RuntimeError(f"cannot reach db://ann:{mine}1@host with password={mine}2 or {os.environ['MY_SECRET']} {got['hf_token']}")
'''


def test_no_route_leaks(mlflow):
    commit(**{"job.sh": "true\n", "model.py": "\n"})
    Path("job.sh").write_text(f"export WANDB_API_KEY={planted('script')}\n")
    Path("model.py").write_text(f"login(token='{planted('source')}')\ntoken = next(tokens)\n")
    Path("p.yaml").write_text(f"db: {{password: {planted('file')}}}\n")
    arguments = ["--token", planted("argument"), f"--api-key={planted('joined')}", planted("variable")]
    job = run(TRAINRUN, "-n", 2, "--set", f"hf_token={planted('set')}", "--set", f"data=https://ann:{planted('url')}@host/d",
              "--set", "max_tokens=4096", "--set", "eos_token=<|endoftext|>", "--params", "p.yaml",
              "--metadata", json.dumps({"secret": planted("metadata")}), "-x", f"MY_SECRET={planted('export')}",
              "--on-end", f"echo curl -H 'Authorization: Bearer {planted('hook')}' $HF_TOKEN",
              sys.executable, write_program(PROGRAM), *arguments,
              env={**environment(), "HF_TOKEN": planted("variable")}, status=1)
    given = json.loads(next(line for line in job.out.splitlines() if line.startswith("{")))
    assert given == {"hf_token": planted("set"), "db.password": planted("file"), "data": f"https://ann:{planted('url')}@host/d",
                     "eos_token": "<|endoftext|>", "wandb_api_key": planted("default"), "argv": arguments,
                     "metadata": {"secret": planted("metadata")}, "variable": planted("export")}
    trial = only_trial()
    ctl("note", trial.path, f"run with password={planted('note')}")
    assert trial.params.items() >= {"max_tokens": 4096, "eos_token": "<|endoftext|>", "hf_token": "[redacted-secret]",
                                    "data": "https://ann:[redacted-secret]@host/d"}.items()
    assert "cannot reach db://ann:[redacted-secret]@host" in trial.text("error.txt")
    assert planted("exception") in trial.text("logs/rank_0.log")
    assert "+token = next(tokens)\n" in next(trial.path.glob("*.diff")).read_text()
    check_none_below("train_results")
    check_none_is_reported()
    check_none_is_sent(mlflow)


def test_nor_does_a_sweep_and_it_goes_on_with_other_secrets(mlflow):
    for round_ in 1, 2:
        Path("sweep.json").write_text(json.dumps({
            "method": "grid", "metric": {"name": "loss", "goal": "minimize"},
            "parameters": {"x": {"values": [1, 2]}, "api_key": {"value": planted(f"space{round_}")}}}))
        job = trainrun(1, "param string api_key; param string hf_token; report loss", "--sweep", "sweep.json", "--resume-same",
                       "--show-ranks", "all", "--set", f"hf_token={planted(f'set{round_}')}")
        assert (planted("space1") in job.err) == (round_ == 1)
    assert len(all_trials()) == 2
    check_none_below("train_results")
    check_none_is_sent(mlflow)
    job = trainrun(1, "param string hf_token", "--params", next(Path().glob("train_results/*/*.sweep/best.json")))
    assert "default" in job.out and 'leaving out the parameter "hf_token"' in job.err


def test_what_an_earlier_release_stored_is_hidden_when_it_is_reported_or_sent(mlflow):
    source = SOURCE / "tests/fixtures/release-0.2.0_3372417d"
    trial = Trial(Path(shutil.copytree(source, f"train_results/script/{source.name}")))
    record = trial.record
    failure = {"kind": "exit", "rank": 0, "host": "a", "step": 1, "message": f"bad {planted('old_set')}",
               "last_lines": [f"password={planted('old_line')}"]}
    for part in record, record["attempts"][-1]:
        part.update(status="failed", failure=failure, command=[*part["command"], "--token", planted("old_argument")])
    record["given_params"]["hf_token"] = planted("old_set")
    (trial.path / "trial.json").write_text(json.dumps(record))
    (trial.path / "params.json").write_text(json.dumps({**trial.params, "hf_token": planted("old_set")}))
    (trial.path / "error.txt").write_text(f"it failed with {planted('old_argument')}\n")
    with open(trial.path / "summaries.json", "a") as summaries:
        print('{"step":99,"timestamp":1,"time_total_s":1,"training_iteration":1,"name":"t","text":"%s"}' % planted("old_set"),
              file=summaries)
    check_none_is_reported()
    check_none_is_sent(mlflow)


FAILS_ONCE = "load; param string hf_token; for 10; log loss step; first #7 exit 1; save_every 5; end"


def test_a_resume_asks_again_and_takes_any_value():
    trainrun(1, FAILS_ONCE, "--set", f"hf_token={planted('first')}", "--keep", 1, status=1)
    trial = only_trial()
    record = trial.record
    asked = 'the parameter "hf_token" had a secret, which was not recorded. Give it again'
    assert asked in trainrun(1, FAILS_ONCE, "--resume-same", status=2).err
    assert asked in run(TRAINRUN, "--resume-from", trial.path, status=2).err
    assert asked in alone(FAILS_ONCE, env={"TRAIN_RESUME": 1}, status=1).err
    assert asked in ctl("rerun", status=1).err
    assert trial.record == record and len(all_trials()) == 1
    job = trainrun(1, FAILS_ONCE, "--resume-same", "--set", f"hf_token={planted('second')}", "--keep", 1)
    assert "start 5" in job.out and planted("second") in job.out and "has changed" not in job.err and len(trial.checkpoints) == 1
    assert "has already finished" in trainrun(1, FAILS_ONCE, "--resume-same").err
    assert planted("third") in ctl("rerun", "--set", f"hf_token={planted('third')}", status=1).out
    job = trainrun(1, FAILS_ONCE, "--from-checkpoint", trial.path)
    assert "param hf_token: 0.5 7 0 default" in job.out and "give them again: hf_token" in job.err
    check_none_below("train_results")


def test_restarts_and_the_program_s_own_file_need_no_asking():
    Path("p.json").write_text(json.dumps({"hf_token": planted("own")}))
    script = f"init params p.json; {FAILS_ONCE}; exit 3"
    job = trainrun(1, script, "--set", f"password={planted('set')}", "--max-restarts", 1, status=3)
    assert job.out.count(planted("own")) == 2
    assert planted("own") in run(TRAINRUN, "--resume-from", only_trial().path, "--set", "password=new", status=3).out
    check_none_below("train_results")


OWN_SECRETS = """
if os.environ["RANK"] == "1":
    os.environ["LATE_SECRET"] = "pl4nted_" + "dotenv"
ctx = libtrain.get_context()
if ctx.get_world_rank() == 1:
    secret = os.environ["LATE_SECRET"] if sys.argv[1] == "dotenv" else ctx.param("api_key", "pl4nted_" + "default")
    print("refused", secret, flush=True)
    with ctx.span(f"login {secret}"):
        os.abort()
ctx.barrier()
"""


@pytest.mark.parametrize("route", ["default", "dotenv"])
def test_what_only_one_rank_knows_is_hidden_in_its_failure(route):
    run(TRAINRUN, "-n", 2, sys.executable, write_program(OWN_SECRETS), route, env=environment(), status=134)
    trial = only_trial()
    failure = trial.record["failure"]
    assert "refused [redacted-secret]" in failure["last_lines"] and failure["span"] == "login [redacted-secret]"
    assert planted(route) in trial.text("logs/rank_1.log")
    check_none_below("train_results")


def test_a_command_matches_whatever_its_secret_and_is_never_run_without():
    Path("train.sh").write_text('echo "$@"; exit 3')
    for word in "first", "second":
        assert planted(word) in run(TRAINRUN, "--resume-same", "sh", "train.sh", "--token", planted(word), status=3).out
    trial = only_trial()
    for job in run(TRAINRUN, "--resume-from", trial.path, status=2), ctl("rerun", status=1):
        assert "the command had a secret, which was not recorded" in job.err and not job.out


@pytest.fixture
def readable_workspace(workspace, monkeypatch):
    """pytest's own is its owner's alone."""
    directory = Path(f"/tmp/libtrain-test-{os.getpid()}")
    directory.mkdir()
    directory.chmod(0o755)
    monkeypatch.chdir(directory)
    earlier = os.umask(0o022)
    yield directory
    os.umask(earlier)
    shutil.rmtree(directory)


@pytest.mark.parametrize("folder_mode, patch_mode", [(0o755, 0o644), (0o700, 0o600)])
def test_a_patch_is_no_more_readable_than_its_files(readable_workspace, folder_mode, patch_mode):
    commit(**{".env": "A=1\n", "keys.txt": "1\n", "model.c": "int layers = 2;\n"})
    for name, mode in (".env", 0o644), ("keys.txt", 0o600), ("model.c", 0o644):
        Path(name).write_text("int layers = 3;\n" if name == "model.c" else f"A={planted('private')}\n")
        Path(name).chmod(mode)
    readable_workspace.chmod(folder_mode)
    start(1, "await never")
    (patch,) = wait_until(lambda: list(Path().glob("train_results/*/*/*.diff")))
    assert stat.S_IMODE(patch.stat().st_mode) == patch_mode and not found_in(patch.read_bytes())
    assert "the changes to .env are left out" in patch.read_text() and "the changes to keys.txt are left out" in patch.read_text()
    git("reset", "--hard")
    git("apply", patch)
    assert Path("model.c").read_text() == "int layers = 3;\n"


def test_nor_is_a_merged_file(readable_workspace):
    os.umask(0o077)
    trainrun(1, "tensor w F32 2; state_save")
    os.umask(0o022)
    ctl("merge", "-o", "m.safetensors")
    assert stat.S_IMODE(Path("m.safetensors").stat().st_mode) == 0o600


def test_a_searcher_s_choices_hold_none_and_a_resume_still_has_them():
    Path("sweep.json").write_text(json.dumps({"search": "tpe", "samples": 1, "metric": "loss", "mode": "min",
                                              "space": {"api_key": {"choice": [planted("a"), planted("b")]}}}))
    flags = "--sweep", "sweep.json", "--resume-same", "--show-ranks", "all"
    first, second = (trainrun(1, "param string api_key; exit 1", *flags, status=1) for _ in range(2))
    assert len(found_in(first.err.encode())) == 1 and found_in(first.err.encode()) == found_in(second.err.encode())
    assert list(Path().glob("train_results/*/*.sweep/choice_*"))
    check_none_below("train_results")


def test_text_that_speaks_of_redaction_is_an_ordinary_value():
    Path("p.yaml").write_text('prompt: "Replace every name with [redacted]."\n')
    assert "Replace every name" in trainrun(1, "param string prompt", "--params", "p.yaml").out


def test_a_patch_with_a_secret_beside_a_change_says_how_it_applies():
    commit(**{"c.yaml": f"lr: 0.1\napi_key: {planted('context')}\n"})
    changed = Path("c.yaml").read_text().replace("0.1", "0.2")
    Path("c.yaml").write_text(changed)
    trainrun(1, "log loss 1")
    (patch,) = only_trial().path.glob("*.diff")
    assert "git apply -C0" in patch.read_text() and not found_in(patch.read_bytes())
    git("checkout", "c.yaml")
    git("apply", "-C0", patch)
    assert Path("c.yaml").read_text() == changed
