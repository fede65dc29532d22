"""trainctl sync, against a real MLflow server that has workspaces."""
import os

import pytest

from harness import alone, trainrun
from mlflow_server import DIRECT, NOBODY, Mlflow, is_callers_setting

pytestmark = [pytest.mark.slow, pytest.mark.about("memory")]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Mlflow(tmp_path_factory.mktemp("mlflow"), "--enable-workspaces")
    server.call("create_workspace", "team")
    yield server
    server.close()


@pytest.fixture
def mlflow(server, workspace, monkeypatch):
    for name in filter(is_callers_setting, list(os.environ)):
        monkeypatch.delenv(name)
    monkeypatch.setenv("TRAIN_EXPERIMENT", workspace.name)
    return server


def points_in(mlflow, name):
    mlflow.use_workspace(name)
    return [len(run["points"]["a"]) for run in mlflow.all_runs()]


def test_each_workspace_is_a_destination_of_its_own(mlflow):
    alone("for 3; log a step; end")
    assert "?workspace=team" in mlflow.sync(url=DIRECT, env={"MLFLOW_WORKSPACE": " team\r"}).out
    assert (points_in(mlflow, "team"), points_in(mlflow, "default")) == ([3], [])
    assert "sent 3 points" in mlflow.sync(url=DIRECT).out
    assert "sent 0 points" in mlflow.sync(url=DIRECT, env={"MLFLOW_WORKSPACE": "team"}).out
    assert (points_in(mlflow, "team"), points_in(mlflow, "default")) == ([3], [3])


def test_trainrun_sends_to_the_workspace(mlflow):
    trainrun(1, "for 3; log a step; end", "--mlflow", DIRECT, on=mlflow.inside, env={"MLFLOW_WORKSPACE": "team"})
    assert (points_in(mlflow, "team"), points_in(mlflow, "default")) == ([3], [])


@pytest.mark.parametrize("name, status", [("absent", 1), ("team\nHost: other", 2)])
def test_nothing_is_sent_in_place_of_a_workspace_that_is_not_there(mlflow, name, status):
    alone("log a 1")
    assert f"'{name[:4]}" in mlflow.sync(url=DIRECT, env={"MLFLOW_WORKSPACE": name}, status=status).err
    assert points_in(mlflow, "default") == []


def test_the_command_that_sends_the_rest_names_the_workspace(mlflow):
    job = trainrun(1, "log a 1", "--mlflow", NOBODY, on=mlflow.inside, env={"MLFLOW_WORKSPACE": "team"})
    assert "MLFLOW_WORKSPACE=team trainctl sync" in job.err
    assert "MLFLOW_WORKSPACE=team trainctl sync" in mlflow.sync(url=NOBODY, env={"MLFLOW_WORKSPACE": "team"}, status=1).err
