"""One MLflow server for each file that asks, and an experiment for each test."""
import os
import uuid

import pytest
from mlflow_server import Mlflow, is_callers_setting


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    server = Mlflow(tmp_path_factory.mktemp("mlflow"))
    yield server
    server.close()


@pytest.fixture
def mlflow(shared_server, workspace, monkeypatch):
    for name in filter(is_callers_setting, list(os.environ)):
        monkeypatch.delenv(name)
    monkeypatch.setenv("TRAIN_EXPERIMENT", uuid.uuid4().hex)
    shared_server.set_rules({})
    return shared_server
