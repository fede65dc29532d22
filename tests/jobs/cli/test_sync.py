"""trainctl sync, against a real MLflow server. What it has sent is read back by MLflow's own client."""
import base64
import json
import math
import os
import re
import shutil
import signal
import sys
import uuid
from pathlib import Path

import pytest

from harness import SOURCE, SUM, alone, escape, start, start_in, trainrun, wait_until
from mlflow_server import DIRECT, GATEWAY, NOBODY, TLS_GATEWAY
from trial_files import ROW_KEYS, only_trial, running_trial

pytestmark = [pytest.mark.slow, pytest.mark.about("memory")]

SECRET = "s3cr3t/w0rd"
SECRET_IN_URL = "s3cr3t%2Fw0rd"
BASIC = "Basic " + base64.b64encode(f"ann:{SECRET}".encode()).decode()


def comparable(value):
    """MLflow stores infinity as the largest double."""
    value = float(value)
    return "NaN" if math.isnan(value) else max(-sys.float_info.max, min(value, sys.float_info.max))


def curve(sent, key):
    return [(step, comparable(value)) for step, value, _ in sent["points"][key]]


def check_exact(sent, trial):
    """The run has every point of a trial whose steps take one line a name, once, and no other. Gives their number."""
    expected = {}
    for row in trial.lines():
        for name in row.keys() - ROW_KEYS:
            expected.setdefault(name, []).append((row["step"], comparable(row[name]), round(row["timestamp"] * 1000)))
    assert {key: [(step, comparable(value), time) for step, value, time in points]
            for key, points in sent["points"].items()} == expected
    return sum(map(len, expected.values()))


def files_below(directory):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in Path(directory).rglob("*")}


def test_a_trial_arrives_whole_and_is_not_sent_twice(mlflow):
    Path("params.json").write_text(json.dumps({"lr": 0.1, "model": {"widths": [1, 2], "name": "é" * 7000}, "fast?": True}))
    trainrun(2, "for 5; log loss mix; log broken nan; log huge inf; log tiny -inf; log zero -0; end", "--trial", "it's mine",
             "--params", "params.json", "--metadata", '{"data": {"set": "v2"}}')
    trial = only_trial()
    job = mlflow.sync()
    sent = mlflow.only_run()
    count = check_exact(sent, trial)
    assert re.fullmatch(rf"{re.escape(trial.path.name)}: sent {count} points to {GATEWAY}/#/experiments/\d+/runs/{sent['id']}\n",
                        job.out)
    assert curve(sent, "broken") == [(step, "NaN") for step in range(5)]
    assert (sent["name"], sent["status"]) == ("it's mine", "FINISHED")
    assert (sent["start"], sent["end"]) == tuple(round(trial.record[key] * 1000) for key in ("created", "ended"))
    (renamed,) = [key for key in sent["params"] if key.startswith("fast_-")]
    assert sent["params"] == {"lr": "0.1", "model.widths": "[1,2]", "model.name": "é" * 2998 + "...", renamed: "true"}
    assert sent["tags"].items() >= {"libtrain.id": trial.record["id"], "libtrain.world_size": "2",
                                    "libtrain.metadata.data.set": "v2", "libtrain.status": "finished"}.items()

    assert "sent 0 points" in mlflow.sync(url=None, env={"MLFLOW_TRACKING_URI": GATEWAY + "/\r"}).out
    assert mlflow.traffic() == {"points": count, "batches": 1, "histories": 0, "refused": 0}
    assert mlflow.only_run()["tags"] == sent["tags"]


def test_a_parameter_that_was_never_read_is_tagged(mlflow):
    trainrun(1, "param double lr; log loss 1", "--set", "lr=0.1", "--set", "Lr=0.2")
    mlflow.sync()
    assert mlflow.only_run()["tags"]["libtrain.unread_params"] == "Lr"


def test_a_killed_sync_and_a_lost_answer_double_nothing(mlflow):
    alone("for 400; log_many 9; log broken nan; end")
    mlflow.set_rules({"hang": 2, "lose": 3})
    job = mlflow.start_sync()
    wait_until(lambda: mlflow.traffic()["batches"] == 2)
    job.kill_all()
    assert mlflow.only_run()["status"] == "RUNNING"
    assert "trying again" in mlflow.sync().err
    sent = mlflow.only_run()
    assert check_exact(sent, only_trial()) == mlflow.traffic()["points"] >= 4000
    assert sent["status"] == "FINISHED" and not mlflow.all_runs(deleted=True)


def test_a_resume_that_sets_rows_aside_replaces_the_run(mlflow):
    script = "for 8; first log loss 9; first #5 log gone 1; log loss step; #2 save; first #6 flush; first #6 exit 3; end"
    trainrun(1, script, "--set", "lr=1", status=3)
    mlflow.sync()
    failed = mlflow.only_run()
    assert failed["status"] == "FAILED" and len(curve(failed, "loss")) == 7
    assert failed["tags"].items() >= {"libtrain.failure.kind": "exit", "libtrain.failure.exit_status": "3"}.items()
    mlflow.call("set_tag", failed["id"], "team", "blue")
    mlflow.call("update_run", failed["id"], None, "my favourite")

    trainrun(1, script, "--resume", "--set", "lr=2")
    assert f"have been set aside, so a new run replaces {failed['id']}" in mlflow.sync().err
    sent = mlflow.only_run()
    check_exact(sent, only_trial())
    assert curve(sent, "loss") == [(0, 4.5), (1, 5), (2, 5.5), (3, 3), (4, 4), (5, 5), (6, 6), (7, 7)]
    assert (sent["status"], sent["params"]) == ("FINISHED", {"lr": "2"})
    assert (sent["name"], sent["tags"]["team"]) == ("my favourite", "blue")
    assert not [key for key in sent["tags"] if "failure" in key]
    assert [old["id"] for old in mlflow.all_runs(deleted=True)] == [failed["id"]]


def test_a_resume_that_only_adds_keeps_the_run_and_what_others_logged(mlflow):
    trainrun(1, "for 3; log loss step; #2 save; end", "--set", "lr=1")
    mlflow.sync()
    first = mlflow.only_run()
    mlflow.call("log_metric", first["id"], "eval/score", 0.9)
    trainrun(1, "for 6; log loss step; end", "--resume", "--set", "lr=2")
    mlflow.sync()
    sent = mlflow.only_run()
    assert sent["id"] == first["id"] and sent["points"].pop("eval/score")
    assert check_exact(sent, only_trial()) == mlflow.traffic()["points"] and not mlflow.traffic()["histories"]
    assert (sent["params"], sent["tags"]["libtrain.changed.lr"]) == ({"lr": "1"}, "2")


def test_following_goes_through_a_restart_until_the_signal(mlflow):
    job = start(1, "for 9; log loss step; log broken nan; #2 save; first #6 await crash; first #6 crash; end",
                "--max-restarts", 1)
    trial = running_trial()
    sync = mlflow.start_sync("--follow", "--until-signal", trial.path)
    wait_until(lambda: mlflow.has("loss", 6))
    assert mlflow.only_run()["status"] == "RUNNING"
    Path("crash").touch()
    job.wait()
    wait_until(lambda: [each["status"] for each in mlflow.all_runs()] == ["FINISHED"])
    check_exact(mlflow.only_run(), trial)

    trainrun(1, "for 4; log loss 7; end", "--resume")
    assert sync.process.poll() is None
    sync.signal(signal.SIGTERM)
    sync.wait()
    check_exact(mlflow.only_run(), trial)
    assert curve(mlflow.only_run(), "loss") == [(0, 0), (1, 1), (2, 2), (3, 7)]


def test_a_parameter_is_sent_as_the_program_read_it(mlflow):
    job = start(1, "context; await go; param bool fast; log loss 1", "--set", "fast=1", "--mlflow", GATEWAY, on=mlflow.inside)
    wait_until(lambda: [each for each in mlflow.all_runs() if "libtrain.id" in each["tags"]])
    Path("go").touch()
    job.wait()
    assert mlflow.only_run()["params"] == {"fast": "true"}


def test_several_syncs_of_one_trial_send_each_point_once(mlflow):
    job = start_in("alone", 1, "for 300; log_many 5; log broken nan; #100 await one; #200 await two; end")
    trial = running_trial(100)
    followers = [mlflow.start_sync("--follow") for _ in range(2)]
    wait_until(lambda: mlflow.has("m0", 100))
    Path("one").touch()
    mlflow.sync()
    Path("two").touch()
    for each in job, *followers:
        each.wait()
    assert check_exact(mlflow.only_run(), trial) == mlflow.traffic()["points"]
    assert not mlflow.all_runs(deleted=True)


def test_of_two_runs_that_two_hosts_made_at_once_one_is_kept(mlflow):
    alone("for 3; log loss step; end")
    mlflow.sync()
    mlflow.create_run(os.environ["TRAIN_EXPERIMENT"], {"libtrain.key": mlflow.only_run()["tags"]["libtrain.key"]})
    mlflow.sync()
    check_exact(mlflow.only_run(), only_trial())


def test_the_lines_of_a_step_make_one_point(mlflow):
    job = start_in("alone", 1, f"reduce seen {SUM}; for 4; log seen 1; flush; log seen 2; event epoch_loss step 0; "
                               "log once step; flush; #2 await go; log seen 4; end; event epoch_loss 8 1")
    running_trial(9)
    sync = mlflow.start_sync("--follow")
    wait_until(lambda: mlflow.has("once", 3))
    live = mlflow.only_run()
    assert curve(live, "seen") == [(0, 7), (1, 7)]
    Path("go").touch()
    job.wait()
    sync.wait()
    sent = mlflow.only_run()
    assert sent["id"] == live["id"]
    assert curve(sent, "seen") == [(step, 7) for step in range(4)] and curve(sent, "epoch_loss") == [(0, 1.5), (1, 8)]


def test_values_that_come_late_are_right_in_the_end(mlflow):
    job = start_in("alone", 1, "for 4; event a step step; event b step*2 step*2; end; flush; await go; "
                               "step 9; event a 5 1; event b 1 1")
    running_trial(4)
    sync = mlflow.start_sync("--follow")
    wait_until(lambda: mlflow.has("a", 4))
    Path("go").touch()
    job.wait()
    assert "1 of its points in MLflow have been changed by late values" in sync.wait().err
    sent = mlflow.only_run()
    assert curve(sent, "a") == [(0, 0), (1, 3), (2, 2), (3, 3)] and curve(sent, "b") == [(0, 0), (1, 1), (2, 2), (4, 4), (6, 6)]


def test_forbidden_names_get_keys_of_their_own(mlflow):
    kept = ["top_5", "train/loss: a-b.c", "größe", "λ", "損失", "x" * 250, ".hidden", "a/..b"]
    forbidden = ["top@5", "top#5", "/a", "a/", "a//b", "a/./b", "a/../b", ".", "..", "..a", 'q"\\', "😀", "😁", "e\u0301",
                 "x" * 251, "x" * 252, "é" * 100 + "%"]
    alone("; ".join(f"log {escape(name)} {index}" for index, name in enumerate(kept + forbidden)))
    mlflow.sync()
    sent = mlflow.only_run()
    names = json.loads(sent["tags"]["libtrain.renamed"])
    assert sorted(names.values()) == sorted(forbidden)
    assert {names.get(key, key): value for key, value in sent["latest"].items() if not key.startswith("system/")} == {
        name: index for index, name in enumerate(kept + forbidden)}

    taken = "top_5-195f25eb9f76"  # a later version must give the same key, or it would send stored runs again
    assert names[taken] == "top@5"
    alone(f"log top@5 1; log {taken} 2", env={"TRAIN_TRIAL": "imitation"})
    mlflow.sync("imitation")
    (latest,) = [each["latest"] for each in mlflow.all_runs() if each["name"] == "imitation"]
    assert latest[taken] == 1 and [value for key, value in latest.items() if key.startswith(taken + "-")] == [2]


def test_mlflow_takes_every_letter_that_is_left_in_a_key(mlflow):
    ranges = re.findall(r"\{(0x\w+), (0x\w+)\}", (SOURCE / "src/cli/sync/keys.c").read_text())
    assert ranges and not mlflow.refused([chr(code) for first, last in ranges for code in range(int(first, 0), int(last, 0) + 1)])


def test_tags_and_notes_follow_the_annotations(mlflow):
    alone("log loss 1")
    file = only_trial().path / "annotations.json"

    def annotate(tags, *notes):
        file.write_text(json.dumps({"tags": tags, "notes": [{"time": 86400, "text": note} for note in notes]}))
        mlflow.sync()
        sent = mlflow.only_run()["tags"]
        return sorted(value for key, value in sent.items() if key.startswith("libtrain.tag.")), sent["mlflow.note.content"]

    assert annotate(["best", "50%/"], "<b>*") == (["50%/", "best"], "1970-01-02 00:00 UTC: &#60;b&#62;&#42;")
    assert annotate(["best"], "one", "two") == (["best"], "1970-01-02 00:00 UTC: one\n\n1970-01-02 00:00 UTC: two")
    file.write_text("{")
    assert "its tags and notes are not sent" in mlflow.sync().err and "libtrain.tag.best" in mlflow.only_run()["tags"]
    mlflow.call("set_tag", mlflow.only_run()["id"], "mlflow.note.content", "written in MLflow")
    assert annotate([], "three") == ([], "written in MLflow")


def test_a_sweep_is_a_parent_run_and_its_new_trials_are_followed(mlflow):
    Path("sweep.json").write_text(json.dumps({"space": {"x": {"grid": [3, 1, 2]}}, "metric": "score", "mode": "min"}))
    job = start(1, "report score; flush; await go", "--sweep", "sweep.json", "--max-concurrent", 1)
    running_trial()
    sync = mlflow.start_sync(os.environ["TRAIN_EXPERIMENT"], "--follow")
    wait_until(lambda: mlflow.has("score", 1))
    Path("go").touch()
    job.wait()
    sync.wait()
    check_sweep(mlflow, [1, 2, 3])


def check_sweep(mlflow, scores):
    runs = mlflow.all_runs()
    (parent,) = [each for each in runs if "mlflow.parentRunId" not in each["tags"]]
    children = [each for each in runs if each["tags"].get("mlflow.parentRunId") == parent["id"]]
    assert sorted((each["latest"]["score"], each["params"]["x"]) for each in children) == [(x, str(x)) for x in scores]
    assert {each["status"] for each in runs} == {"FINISHED"} and parent["params"]["metric"] == "score"
    assert parent["end"] == max(each["end"] for each in children) and parent["tags"]["libtrain.best.x"] == "1"


def test_copies_and_a_trial_that_cannot_be_written(mlflow):
    alone("for 3; log loss step; #2 save; end")
    trial = only_trial()
    earlier = shutil.copytree(trial.path, Path("backup", trial.path.name))
    before = files_below("backup")
    mlflow.sync(earlier, before=["unshare", "--mount", "sh", "-ec", 'mount --bind -o ro backup backup; exec "$@"', "sh"])
    assert files_below("backup") == before
    first = mlflow.only_run()

    alone("for 5; log loss step; end", env={"TRAIN_RESUME": "1"})
    mlflow.sync(trial.path)
    assert "was ahead of this copy" in mlflow.sync(earlier, status=1).err
    assert mlflow.only_run()["id"] == first["id"]
    assert check_exact(mlflow.only_run(), trial) == mlflow.traffic()["points"]

    mlflow.sync(earlier.rename("backup/what if"))
    assert {each["name"]: len(each["points"]["loss"]) for each in mlflow.all_runs()} == {first["name"]: 5, "what if": 3}


def test_a_dead_trial_with_damage_and_one_of_an_old_release(mlflow):
    alone("for 3; log loss step; end; flush; raise 9", status=-9)
    with open(only_trial().path / "result.json", "a") as results:
        results.write('garbage\n{"step":3,"timest')
    assert "skipping 1 damaged line" in mlflow.sync().err
    sent = mlflow.only_run()
    assert (sent["status"], sent["tags"]["libtrain.status"], len(curve(sent, "loss"))) == ("KILLED", "dead", 3)

    stored = [path.parent for path in (SOURCE / "tests/fixtures").rglob("trial.json")]
    mlflow.sync(*stored, "--experiment", os.environ["TRAIN_EXPERIMENT"])
    assert len([each for each in mlflow.all_runs() if each["points"]]) == 1 + len(stored) > 1


def test_a_deleted_run_is_made_again_but_not_a_deleted_experiment(mlflow):
    alone("log loss 1")
    mlflow.sync()
    mlflow.call("delete_run", mlflow.only_run()["id"])
    mlflow.sync()
    check_exact(mlflow.only_run(), only_trial())
    name = f"gone & {uuid.uuid4()}"
    mlflow.call("delete_experiment", mlflow.call("create_experiment", name))
    assert f'"{name}" has been deleted in MLflow' in mlflow.sync(env={"MLFLOW_EXPERIMENT_NAME": name}, status=1).err


def test_an_experiment_may_be_given_by_its_id(mlflow):
    alone("log a 1")
    name = uuid.uuid4().hex
    by_id = {"MLFLOW_EXPERIMENT_ID": mlflow.call("create_experiment", name)}
    assert "unset one of them" in mlflow.sync(env={**by_id, "MLFLOW_EXPERIMENT_NAME": "Default"}, status=1).err
    assert "MLFLOW_EXPERIMENT_ID is 987654, but" in mlflow.sync(env={"MLFLOW_EXPERIMENT_ID": 987654}, status=1).err
    mlflow.sync(env=by_id)
    assert len(mlflow.runs(name, False)) == 1 and not mlflow.all_runs()
    mlflow.sync("--experiment", os.environ["TRAIN_EXPERIMENT"], env=by_id)
    assert len(mlflow.all_runs()) == 1


@pytest.mark.parametrize("url", [DIRECT, GATEWAY], ids=["turned off", "unknown"])
def test_a_server_without_workspaces_gets_nothing_that_is_meant_for_one(mlflow, url):
    alone("log a 1")
    assert "has no workspaces" in mlflow.sync(url=url, env={"MLFLOW_WORKSPACE": "team"}, status=1).err
    assert not mlflow.all_runs()


def test_a_busy_server_is_left_alone_for_as_long_as_it_asks(mlflow):
    alone("log a 1")
    mlflow.set_rules({"busy": [429, 2]})
    assert "trying again in 2 s" in mlflow.sync().err
    assert mlflow.traffic()["refused"] == 1 and mlflow.has("a", 1)
    mlflow.set_rules({"busy": [503, 600]})
    mlflow.sync(env={"MLFLOW_HTTP_RESPECT_RETRY_AFTER_HEADER": "false"}, status=1)


def test_the_end_of_a_job_waits_briefly_for_a_busy_server(mlflow):
    alone("log a 1")
    mlflow.set_rules({"busy": [429, 2]})
    sync = mlflow.start_sync("--until-signal")
    wait_until(lambda: "trying again" in sync.err)
    sync.signal(signal.SIGTERM)
    sync.wait()
    assert mlflow.has("a", 1)


def test_a_wrong_address_is_explained(mlflow):
    alone("log loss 1")
    for url, rules, message in [
        (NOBODY, {}, f"cannot reach {NOBODY}: Connection refused"),
        (DIRECT + "/elsewhere", {}, "does not answer as an MLflow server does (HTTP 404)"),
        (DIRECT.replace("http", "https"), {}, "should the address start with http://?"),
        (GATEWAY, {"answer": [200, "<html>Welcome</html>"]}, "does not answer as an MLflow server does (HTTP 200)"),
        (GATEWAY, {"answer": [200, "{}"]}, "does not answer as an MLflow server does"),
        (GATEWAY, {"answer": [302, ""]}, "redirects elsewhere"),
        (GATEWAY, {"answer": [503, ""]}, "is in trouble (HTTP 503)"),
        (GATEWAY, {"host": "node01:5000"}, "start it with --allowed-hosts"),
    ]:
        mlflow.set_rules(rules)
        assert message in mlflow.sync(url=url, status=1).err
    assert "give --mlflow URL, or set MLFLOW_TRACKING_URI" in mlflow.sync(url=None, status=2).err
    assert "there is no trial absent" in mlflow.sync("absent", "--follow", status=1).err
    assert not mlflow.all_runs()


def test_credentials_are_used_and_never_shown_or_stored(mlflow):
    alone("log loss 1")
    before = files_below(".")
    login = {"MLFLOW_TRACKING_USERNAME": "ann", "MLFLOW_TRACKING_PASSWORD": SECRET}
    token = {"MLFLOW_TRACKING_TOKEN": SECRET + "\r"}
    with_login = GATEWAY.replace("//", f"//ann:{SECRET_IN_URL}@")
    echo = json.dumps({"error_code": "INTERNAL_ERROR", "message": f"no such token: {SECRET}"})
    for url, env, rules, status, message in [
        (GATEWAY, {}, {"authorization": BASIC}, 1, "wants credentials (HTTP 401); set MLFLOW_TRACKING_USERNAME"),
        (GATEWAY, login, {}, 1, "does not accept the credentials in MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD"),
        (GATEWAY, token, {}, 1, "does not accept the credentials in MLFLOW_TRACKING_TOKEN"),
        (GATEWAY, {"MLFLOW_TRACKING_PASSWORD": SECRET}, {"authorization": BASIC}, 1, "MLFLOW_TRACKING_USERNAME is not set"),
        (GATEWAY, {"MLFLOW_TRACKING_TOKEN": SECRET + "\nX: y"}, {}, 2, "has a control character"),
        (GATEWAY, {**token, "MLFLOW_HTTP_REQUEST_MAX_RETRIES": 0}, {"answer": [500, echo]}, 1, "no such token: ***"),
        (with_login, {}, {}, 1, f"{GATEWAY} does not accept the credentials in the URL"),
        (with_login.replace("5001", "5003"), {}, {}, 1, f"trainctl sync --mlflow {NOBODY}"),
        (with_login.replace("5001", "port"), {}, {}, 2, "--mlflow is not a valid URL"),
        (with_login.replace("%2F", "/"), {}, {}, 2, "write / ? # and @ as"),
        (with_login.replace("http://", ""), {}, {}, 2, "must start with http://"),
        (f"{GATEWAY}?token={SECRET}", {}, {}, 2, "the server's address alone"),
        (with_login, {}, {"authorization": BASIC}, 0, f" to {GATEWAY}/#/"),
        (GATEWAY, {**login, **token}, {"authorization": BASIC}, 0, "sent 0 points"),
        (GATEWAY, token, {"authorization": f"Bearer {SECRET}"}, 0, "sent 0 points"),
    ]:
        mlflow.set_rules(rules)
        job = mlflow.sync(url=url, env=env, status=status)
        assert message in job.out + job.err
        assert not re.search(f"s3cr3t|w0rd|{BASIC[6:]}", job.out + job.err)
    assert mlflow.sync(with_login, url=None, status=2).err == "trainctl: a URL is no trial; put --mlflow before it\n"
    assert files_below(".") == before and "s3cr3t" not in json.dumps(mlflow.only_run())


def test_a_certificate_is_checked(mlflow):
    alone("log loss 1")
    authority = mlflow.serve_tls()
    assert "MLFLOW_TRACKING_SERVER_CERT_PATH" in mlflow.sync("--follow", url=TLS_GATEWAY, status=1).err
    mlflow.sync(url=TLS_GATEWAY, env={"MLFLOW_TRACKING_SERVER_CERT_PATH": authority})
    mlflow.sync(url=TLS_GATEWAY, env={"MLFLOW_TRACKING_INSECURE_TLS": "True"})
    check_exact(mlflow.only_run(), only_trial())


def test_a_signal_ends_a_sync_whose_server_is_down(mlflow):
    alone("log loss 1")
    sync = mlflow.start_sync("--follow", only_trial().path, url=NOBODY)
    wait_until(lambda: "trying again" in sync.err)
    sync.signal(signal.SIGINT)
    assert f"to send the rest later: trainctl sync {only_trial().path} --mlflow {NOBODY}\n" in sync.wait(1).err


def test_a_second_signal_ends_a_sync_at_once(mlflow):
    alone("log loss 1")
    mlflow.set_rules({"hang": 1})
    sync = mlflow.start_sync("--follow")
    wait_until(lambda: mlflow.traffic()["batches"])
    sync.signal(signal.SIGINT)
    wait_until(lambda: not int(re.search(r"SigCgt:\s+(\w+)", Path(f"/proc/{sync.process.pid}/status").read_text())[1], 16)
               & 1 << signal.SIGTERM - 1)
    sync.signal(signal.SIGTERM)
    sync.wait(-signal.SIGTERM)


def test_an_outage_loses_and_doubles_nothing(mlflow):
    job = start_in("alone", 1, "for 30; log loss mix; log broken nan; #10 await down; end")
    trial = running_trial()
    sync = mlflow.start_sync("--follow", url=DIRECT)
    wait_until(lambda: mlflow.has("loss", 10))
    mlflow.kill_server()
    try:
        Path("down").touch()
        job.wait()
        wait_until(lambda: "Connection refused; trying again" in sync.err)
    finally:
        mlflow.start_server()
        mlflow.await_server()
    assert "answers again" in sync.wait().err
    sent = mlflow.only_run()
    check_exact(sent, trial)
    assert sent["status"] == "FINISHED" and not mlflow.all_runs(deleted=True)


def test_trainrun_sends_a_job_that_restarts(mlflow):
    mlflow.set_rules({"authorization": BASIC})
    job = start(2, "for 9; log loss mix; log broken nan; #2 save; first #6 await crash; first #6 @1 crash; barrier; end",
                "--max-restarts", 1, "--mlflow", GATEWAY.replace("//", f"//ann:{SECRET_IN_URL}@"), on=mlflow.inside)
    wait_until(lambda: mlflow.has("loss", 6))
    Path("crash").touch()
    job.wait()
    sent = mlflow.only_run()
    check_exact(sent, only_trial())
    assert (sent["status"], len(curve(sent, "loss")), sent["tags"]["libtrain.attempts"]) == ("FINISHED", 9, "2")
    assert sent["id"] in job.out + job.err
    assert "s3cr3t" not in job.out + job.err + json.dumps(sent) + str(files_below("."))


def test_trainrun_sends_a_sweep(mlflow):
    Path("sweep.json").write_text(json.dumps({"space": {"x": {"grid": [3, 1, 2]}}, "metric": "score", "mode": "min"}))
    trainrun(1, "report score", "--sweep", "sweep.json", "--mlflow", GATEWAY, on=mlflow.inside)
    check_sweep(mlflow, [1, 2, 3])


@pytest.mark.parametrize("url, message", [(NOBODY, "Connection refused"), (GATEWAY, "wants credentials")])
def test_training_never_notices_a_server_that_takes_nothing(mlflow, url, message):
    mlflow.set_rules({"authorization": BASIC})
    job = trainrun(1, "for 5; log loss step; end", "--quiet", "--mlflow", url, on=mlflow.inside)
    trial = only_trial()
    assert message in job.out + job.err and f"trainctl sync {trial.path}" in job.err
    assert trial.record["status"] == "finished"
    trial.check_whole("loss", [(step, step) for step in range(5)])
    mlflow.sync(url=DIRECT)
    check_exact(mlflow.only_run(), trial)
