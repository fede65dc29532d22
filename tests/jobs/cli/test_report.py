"""The HTML report, in headless Chromium."""
import os
import shutil

import pytest
from harness import CI_PACKAGES, TRAINCTL, escape, need, run, trainrun, wait_until

HOSTILE = "</script><script>window.hacked=1</script><img src=x onerror=\"window.hacked=1\">'=\x1b"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    storage = tmp_path_factory.mktemp("report")
    flags = ["--storage", storage, "--sample-every", 0]
    trainrun(2, "for 60000; log loss 1,2; #33333 log loss 400; #44444 log loss -300; #50000 log loss nan; end",
             *flags, "--trial", "long", "--set", "lr=0.5")
    trainrun(1, f"for 50; log loss step; log {escape(HOSTILE[:-1])} 1; log constructor 2; end; print {escape(HOSTILE)}; exit 1",
             *flags, "--trial", HOSTILE, "--set", "lr=0.001", "--set", f"<b>={HOSTILE}", status=1)
    run(TRAINCTL, "report", storage, "-o", storage / "page.html")
    return storage / "page.html"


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
                 "--window-size=1300,1400"] + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
    yield driver
    driver.quit()


@pytest.fixture
def page(browser, report):
    browser.get(report.as_uri())
    yield browser
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []


def ask(page, expression):
    return page.execute_script(f"return {expression}")


def texts(page, selector):
    return ask(page, f"[...document.querySelectorAll('{selector}')].map(element => element.textContent)")


def test_users_text_stays_text_and_nothing_is_fetched(page):
    assert texts(page, "#trials td:nth-child(2)") == ["long", HOSTILE] and HOSTILE[:-1] in texts(page, "#curves h3")
    assert "<b>" in texts(page, "#params h3") and HOSTILE[:-1] in texts(page, "#failures pre")[0]
    assert ask(page, "[window.hacked, document.images.length, performance.getEntriesByType('resource').length]") == [None, 0, 0]


def test_the_table_sorts_and_picks_trials(page):
    heading = page.find_element("xpath", "//th/button[.='lr']")
    for first in HOSTILE, "long":
        heading.click()
        assert texts(page, "#trials td:nth-child(2)")[0] == first
    page.find_elements("css selector", "#trials input")[1].click()
    assert texts(page, "#curves h3") == ["loss"]


def test_thinning_keeps_spikes_and_the_band(page):
    points = ask(page, "trials[0].series[0]")
    assert (len(points) < 2100 and [33333, 200.75] in [point[:2] for point in points]
            and [44444, -149.25] in [point[:2] for point in points])
    assert points[0] == [0, 1.5, 1, 2] and ask(page, "plots.curves[0].bands.length") == 1
    assert "long: NaN at step 50000" in texts(page, "#curves .hint")


def test_zoom_smoothing_and_the_log_scale(page):
    from selenium.webdriver import ActionChains, Keys
    scale = "(({min, max, distr}) => [min, max, distr])(plots.curves[0].scales.%s)"
    area = page.find_element("css selector", "#curves .u-over")
    ActionChains(page).move_to_element(area).click_and_hold().move_by_offset(30, 0).move_by_offset(30, 0).release().perform()
    zoomed = wait_until(lambda: (now := ask(page, scale % "x"))[0] > 0 and now)
    assert 25000 < zoomed[0] < zoomed[1] < 45000
    page.find_element("id", "smoothing").send_keys(Keys.END)
    assert ask(page, "Math.max(...plots.curves[0].data[1].filter(Number.isFinite))") < 10 and ask(page, scale % "x") == zoomed
    page.find_element("id", "log").click()
    lowest, _, distribution = ask(page, scale % "y")
    assert lowest > 0 and distribution == 3
