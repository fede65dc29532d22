"""The HTML report of a large sweep, in Chromium: how soon it is drawn, and how soon a click is answered."""
import json
import math
import os
import random
import shutil
import statistics
from pathlib import Path
from typing import TYPE_CHECKING, Iterator

from harness import Row, forget_trials, run

if TYPE_CHECKING:
    from selenium.webdriver.chrome.webdriver import WebDriver

SYSTEM_PYTHON = "/usr/bin/python3"  # the one that has python3-selenium
TRIALS, STEPS, RUNS = 200, 300, 3
METRICS = ["val/loss"] + [f"{group}/m{index}" for group in ("train", "val", "grad") for index in range(20)][1:]
CLICKS = ["[id='sort-param:lr']", "#tab-curves", "#list input", "#log", "#show-all", "#log", "#seeds", "#show-best",
          "#tab-parameters", "#tab-timeline", "#tab-compare", "#tab-overview"]
# The browser times both to the frame that reaches the screen. It reports no click that took under 16 ms.
DRAWN = """const done = arguments[0];
new PerformanceObserver((list) => done(list.getEntries().at(-1).startTime))
  .observe({type: "largest-contentful-paint", buffered: true});
window.slowest = 16;
new PerformanceObserver((list) => {
  for (const entry of list.getEntries()) if (entry.name === "click") window.slowest = Math.max(window.slowest, entry.duration);
}).observe({type: "event", durationThreshold: 16});
addEventListener("click", (event) => { window.clicked = event.timeStamp; }, true);
new MutationObserver(() => requestAnimationFrame(() => setTimeout(() => { window.settled = performance.now(); })))
  .observe(document.body, {attributeFilter: ["aria-busy"]});"""
# Charts that take long follow in later frames, while the page is busy.
ANSWERED = """const done = arguments[0];
const report = () => {
  done([window.slowest, Math.max(window.settled - window.clicked, window.slowest)]);
  window.slowest = 16;
};
const look = () => setTimeout(document.body.ariaBusy === "true" ? look : report, 400);
look();"""


def write_trial(index: int) -> None:
    """Forty settings, with five seeds each."""
    setting, noise = random.Random(index // 5), random.Random(index)
    rate = 10 ** setting.uniform(-5, -1)
    params = {"lr": rate, "batch": setting.choice([32, 64, 128]), "dropout": setting.random(),
              "optimizer": setting.choice(["adam", "sgd"]), "seed": index % 5}
    floor = 0.2 + abs(math.log10(rate) + 3) / 3
    lines = [{"step": step, "timestamp": 1.8e9 + step, "time_total_s": step, "training_iteration": step + 1,
              **{name: (floor + math.exp(-step / (40 + 3 * place))) * noise.uniform(0.95, 1.05)
                 for place, name in enumerate(METRICS)}} for step in range(STEPS)]
    overview = {"steps": STEPS, "metrics": {name: {"last": lines[-1][name]} for name in METRICS}}
    record = {"format": 1, "id": f"{index:08x}", "name": f"trial_{index:05}", "experiment": "sweep", "status": "finished",
              "created": 1.8e9 + index, "world_size": 1,
              "attempts": [{"started": 1.8e9, "ended": 1.8e9 + STEPS, "status": "finished", "world_size": 1, "first_step": 0}]}
    directory = Path(f"train_results/sweep/{record['name']}_{record['id']}")
    directory.mkdir(parents=True)
    (directory / "trial.json").write_text(json.dumps(record))
    (directory / "params.json").write_text(json.dumps(params))
    (directory / "overview.json").write_text(json.dumps(overview))
    (directory / "result.json").write_text("".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines))


def open_browser() -> "WebDriver":
    from selenium.webdriver.chrome.options import Options
    from selenium.webdriver.chrome.service import Service
    from selenium.webdriver.chrome.webdriver import WebDriver
    options = Options()
    options.binary_location = str(shutil.which("chromium"))
    options.arguments.extend(["--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update",
                              "--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1440,1000"])
    options.arguments.extend(["--no-sandbox"] * (os.geteuid() == 0))
    return WebDriver(service=Service(str(shutil.which("chromedriver"))), options=options)


def visit(browser: "WebDriver", page: Path) -> list[float]:
    """Returns the milliseconds until the page was drawn, and for each click those until its answer and its last chart."""
    browser.get("about:blank")
    browser.get(page.resolve().as_uri())
    times = [browser.execute_async_script(DRAWN)]
    if not browser.find_elements("css selector", "#best .figure"):
        raise SystemExit("the report shows no best trial")
    for selector in CLICKS:
        browser.find_element("css selector", selector).click()
        times.extend(browser.execute_async_script(ANSWERED))
    return times


def rows(build: Path, with_peers: bool) -> Iterator[Row]:
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        print("the report: not run (needs chromium, chromium-driver and python3-selenium)")
        return
    forget_trials()
    for index in range(TRIALS):
        write_trial(index)
    run(build / "bin/trainctl", "report")
    forget_trials()
    figures = run(SYSTEM_PYTHON, "-B", Path(__file__).resolve())
    yield Row(f"report of {TRIALS} trials x {len(METRICS)} metrics, drawn", "s", figures["drawn_s"], "s, the goal", 2, 1)
    yield Row(f"the slowest of {len(CLICKS)} clicks in it", "s", figures["click_s"], "s, the goal", 0.2, 1)
    yield Row("the same, until every chart in view is new", "s", figures["charts_s"], "s, the goal for a click", 0.2)


def main() -> None:
    with open_browser() as browser:
        visits = [visit(browser, Path("report.html")) for _ in range(RUNS)]
    drawn_ms, *clicks_ms = (statistics.median(times) for times in zip(*visits))
    click_ms, charts_ms = max(clicks_ms[::2]), max(clicks_ms[1::2])
    print(json.dumps({"drawn_s": drawn_ms / 1000, "click_s": click_ms / 1000, "charts_s": charts_ms / 1000}))


if __name__ == "__main__":
    main()
