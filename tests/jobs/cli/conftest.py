"""One MLflow server for each file that asks, and an experiment for each test. One browser likewise."""
import os
import shutil
import uuid

import pytest
from harness import CI_PACKAGES, need
from mlflow_server import Mlflow, is_callers_setting
from report_pages import Page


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


@pytest.fixture(scope="module")
def browser():
    try:
        from selenium import webdriver
        from selenium.webdriver.chrome.service import Service
    except ImportError:
        webdriver = None
    need(webdriver and shutil.which("chromedriver") and shutil.which("chromium"),
         "chromium, chromium-driver and python3-selenium", CI_PACKAGES)
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
                 "--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND",
                 "--window-size=1400,1200"] + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
    driver.set_page_load_timeout(60)
    yield driver
    driver.quit()


@pytest.fixture
def page(browser):
    yield Page(browser)
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []
