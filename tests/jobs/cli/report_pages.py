"""Makes reports, and drives them in headless Chromium."""
import json
import re
from urllib.parse import urlencode

import pytest
from harness import TRAINCTL, run, trainrun, wait_until
from trial_files import all_trials

WIDE, NARROW = (1300, 1000), (390, 800)


class Experiment:
    """Trials by name, and their report."""

    def __init__(self, tmp_path_factory):
        self.storage = tmp_path_factory.mktemp("report")
        self.path = self.storage / "page.html"

    def run(self, name, script, *flags, ranks=1, status=0, **params):
        sets = [word for key, value in params.items() for word in ("--set", f"{key}={value}")]
        trainrun(ranks, script, "--storage", self.storage, "--sample-every", 0, "--trial", name, *sets, *flags, status=status)
        return self[name]

    def __getitem__(self, name):
        (trial,) = [trial for trial in all_trials(self.storage) if trial.record["name"] == name]
        return trial

    def report(self, *flags, status=0):
        self.said = run(TRAINCTL, "report", self.storage, "-o", self.path, *flags, status=status).err
        return self


def edit_record(trial, **changes):
    (trial.path / "trial.json").write_text(json.dumps({**trial.record, **changes}))


def annotate(trial, tags, note):
    (trial.path / "annotations.json").write_text(json.dumps({"tags": tags, "notes": [{"time": 1.8e9, "text": note}]}))


def last(trial, name):
    return float(trial.curve(name)[-1][1])


def shown(value):
    """The page gives five digits."""
    return pytest.approx(value, rel=6e-5, abs=0, nan_ok=True)


def numbers(text):
    return [float(word) for word in re.findall(r"-?\d[\d.]*(?:e-?\d+)?", text)]


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, experiment, size=WIDE, **state):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                    {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False})
        self.driver.get("about:blank")
        self.driver.get(f"{experiment.path.as_uri()}#{urlencode(state)}")

    def ask(self, expression, *arguments):
        """Waits until all that is in view has been drawn."""
        script = f"return document.body.ariaBusy === 'false' && [{expression}]"
        return wait_until(lambda: self.driver.execute_script(script, *arguments))[0]

    def each(self, selector, expression):
        return self.ask(f"[...document.querySelectorAll(arguments[0])].map(e => {expression})", selector)

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def rows(self, selector):
        return self.each(selector, "[...e.children].map(cell => cell.textContent)")

    def box(self, selector):
        return self.each(selector, "e.getBoundingClientRect().toJSON()")[0]

    def click(self, selector):
        self.driver.find_element("css selector", selector).click()

    def type(self, selector, *keys):
        self.driver.find_element("css selector", selector).send_keys(*keys)

    def mouse(self, kind, x, y, **more):
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", {"type": f"mouse{kind}", "x": x, "y": y, **more})

    def drag(self, start, end):
        for kind, place in ("Pressed", start), ("Moved", end), ("Released", end):
            self.mouse(kind, *place, button="left", clickCount=1)

    def table(self):
        """Cells are made only near the view, so this scrolls across."""
        headings, found = self.texts("[role=columnheader]"), {}
        for left in range(0, self.each("#trials", "e.scrollWidth")[0], 1000):
            self.each("#trials", f"[e.scrollTo({left}, 0), e.dispatchEvent(new Event('scroll'))]")
            cells = self.each("[role=cell]", "[e.parentNode.firstChild.textContent, e.ariaColIndex, e.textContent]")
            for name, place, text in cells:
                found.setdefault(name, {})[headings[int(place) - 1]] = text
        return found

    def listed(self):
        return self.texts("#list .name")

    def at(self, metric, share):
        """A place in a chart, by its share of the x axis."""
        self.each(f"[data-metric='{metric}']", "e.scrollIntoView({block: 'center'})")
        axis = wait_until(lambda: self.each(f"[data-metric='{metric}'] .axis", "e.getBoundingClientRect().toJSON()"))[0]
        return axis["left"] + share * axis["width"], axis["top"] - 50

    def hover(self, metric, share):
        """Returns the cursor's heading, and each line's value and remark."""
        self.mouse("Moved", *self.at(metric, share))
        rows = self.rows("#tooltip:not([hidden]) tr")
        return self.texts("#tooltip h4")[0], {name: (float(value.lstrip("≈ ")), remark) for name, value, remark in rows}
