"""The report hides nothing: no curve, no rank and no number, on a phone either."""
import itertools
import json
import re
import shutil

import pytest
from harness import TRAINCTL, run, wait_until
from report_pages import NARROW, Experiment, edit_record, numbers, shown
from trial_files import Trial

pytestmark = [pytest.mark.slow, pytest.mark.plain]

LEVELS = [1, 1.001, 1.002, 50, 0.5, 7000, 1.003, 2, 3, 4, 5, 6, 7, 8]


@pytest.fixture(scope="module")
def levels(tmp_path_factory):
    """Flat curves that lie far apart, in pairs of seeds. The first has one stray point, and the fourth another."""
    made = Experiment(tmp_path_factory)
    first = made.run("first", "for 60; log loss 1; end; text says hello")
    for index, level in enumerate(LEVELS):
        trial = Trial(shutil.copytree(first.path, made.storage / f"script/copy_{index:08}"))
        edit_record(trial, id=f"{index:08}", name=f"t{index}")
        (trial.path / "params.json").write_text(json.dumps({"seed": index % 2, "lr": -1.2345e-17 * (1 + index // 2)}))
        rows = [{**row, "loss": 1e9 if index in (0, 3) and row["step"] == 30 else level + row["step"] % 3 / 1e4}
                for row in trial.lines()]
        (trial.path / "result.json").write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows))
    shutil.rmtree(first.path)
    return made.report()


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    made = Experiment(tmp_path_factory)
    made.run("job", "for 60; log calm 1; log slow 1; @1 log slow 3; log jumpy 1; @2 #40 log jumpy 999; log loss 1;"
             "@1 #45 log loss nan; save_every 20; first #29 flush; first @0 #29 exit 3; barrier; end",
             "--max-restarts", 1, ranks=3)
    for step, score in (20, 0.25), (60, 0.75):
        run(TRAINCTL, "score", "--storage", made.storage, f"job@{step}", f"eval/acc={score}")
    return made.report()


def chosen(*indices):
    return "_".join(f"{index:08}" for index in indices)


@pytest.mark.parametrize("zoom", ["", "loss=28_33", "loss=40.2_40.8"])
def test_only_stray_points_are_left_off_the_axis(page, levels, zoom):
    for three in itertools.combinations([0, 1, 2, 3, 5], 3):
        page.open(levels, view="curves", search="loss", show=chosen(*three), zoom=zoom)
        height = page.each(".curves svg", "e.height.baseVal.value")[0]
        lines = page.each(".line", "[e.closest('[data-trial]').dataset.trial, e.getAttribute('d')]")
        off = {int(key): sum(not 0 <= y <= height for y in numbers(path)[1::2]) for key, path in lines}
        assert sorted(off) == list(three) and all(off[index] <= (index in (0, 3)) for index in three), three
        assert three != (0, 1, 2) or off[0] == (zoom != "loss=40.2_40.8")


def test_selected_trials_share_no_colour(page, levels):
    for selected in (3, 5), (0, 3, 5, 12, 13), range(4, 14):
        page.open(levels, view="curves", search="loss", show=chosen(*selected))
        colours = page.each("#legend .swatch", "e.style.background")
        assert len(set(colours)) == len(selected) and all("--series-" in colour for colour in colours)


def test_the_cursor_names_the_rank(page, uneven):
    page.open(uneven, view="curves")
    assert page.hover("jumpy", 0.01 + 0.98 * 40 / 59)[1]["job"][1] == "from 1 on rank 0 to 500 on rank 2"
    assert page.texts("#tooltip .odd") == ["jumpy spiked to 500 on rank 2 at step 40."]
    assert page.hover("loss", 0.01 + 0.98 * 45 / 59)[1]["job"] == (shown(float("nan")), "on rank 1")
    assert page.hover("slow", 0.5)[1]["job"][1].endswith("to 2 on rank 1")
    assert page.texts("#tooltip .odd") == ["Rank 1 had the highest slow in at least 95% of 60 steps."]
    assert page.hover("calm", 0.5)[1]["job"] == (1, "") and not page.texts("#tooltip .odd")


def test_problems_lists_the_ranks_that_stood_apart(page, uneven):
    page.open(uneven)
    assert "1 had a rank that stood apart" in page.texts("#warning")[0]
    page.click("#warning")
    assert sorted(text.removeprefix("uneven") for text in page.texts(".trouble p") if text.startswith("uneven")) == [
        "Rank 1 had the highest slow in at least 95% of 60 steps.", "jumpy spiked to 500 on rank 2 at step 40.",
        "loss was NaN on rank 1 at step 45."]


def test_what_a_restart_lost_is_in_the_text(page, uneven):
    for view, selector in ("timeline", ".restart"), ("problems", ".trouble p"):
        page.open(uneven, view=view)
        assert "It resumed from step 20, and lost 10 steps." in page.texts(selector)[0]


def test_scores_from_outside_are_drawn(page, uneven):
    page.open(uneven, view="curves")
    assert [page.hover("eval/acc", share) for share in (0, 1)] == [
        ("step 20", {"job": (0.25, "")}), ("step 60", {"job": (0.75, "")})]


def test_a_tap_shows_the_values_and_they_stay(page, uneven):
    page.open(uneven, NARROW, view="curves")
    for metric, value in ("calm", "1"), ("slow", "1.5"):
        x, y = page.at(metric, 0.5)
        for kind, points in ("touchStart", [{"x": x, "y": y}]), ("touchEnd", []):
            page.driver.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        wait_until(lambda: page.texts("#tooltip:not([hidden]) .value") == [value])


BROKEN_NUMBERS = r"""(() => {
  const walker = document.createTreeWalker(document.querySelector("#view"), NodeFilter.SHOW_TEXT);
  const range = new Range(), found = [];
  for (let node; (node = walker.nextNode()); )
    for (const match of node.data.matchAll(/(?<![\w./-])-?\d[\d.]*(e-?\d+)?(?![\w/])/g)) {
      range.setStart(node, match.index);
      range.setEnd(node, match.index + match[0].length);
      if (new Set([...range.getClientRects()].map(({ top }) => top)).size > 1) found.push(match[0]);
    }
  return found;
})()"""


def test_no_number_breaks_across_lines_on_a_phone(page, levels):
    for view in "", "compare", "trial", "timeline":
        page.open(levels, (320, 800), view=view, trial=chosen(5), a=chosen(0), b=chosen(5))
        assert re.search(r"\d", page.texts("#view")[0]) and page.ask(BROKEN_NUMBERS) == [], view


def test_the_search_for_metrics_leaves_the_media_alone(page, levels):
    page.open(levels, view="curves", search="loss")
    page.click("#tab-media")
    assert page.texts("[data-medium=says]")
    page.type("#media", "other")
    assert not page.texts("[data-medium]")


def test_a_mean_has_every_seed_whichever_was_ticked_and_says_that_it_is_smoothed(page, levels):
    page.open(levels, view="curves", search="loss", show="none", smooth=0.5)
    page.click(f"#list-{chosen(8)}")
    page.click("#seeds")
    ((value, remark),) = page.hover("loss", 0)[1].values()
    assert (value, remark) == (3.5, "smoothed mean of 2 seeds, from 3 to 4")
    page.click(f"#list-{chosen(9)}")
    assert not page.texts(".line")


@pytest.mark.parametrize("text, message, left", [
    ("loss<o.1", "“loss” is a number, and “o.1” is none.", 14), ("loss=>1", "“loss=>1” is no condition", 14),
    ("<3", "“<3” is no condition", 14), ("status=finshed", "No trial meets “status=finshed”.", 0),
    ("seed=0 seed=1", "No trial meets all of these terms.", 0)])
def test_a_bad_filter_says_what_is_wrong(page, levels, text, message, left):
    page.open(levels, filter=text)
    assert message in page.texts(".mistake")[0] and len(page.listed()) == left


def test_a_chart_can_be_enlarged(page, uneven):
    page.open(uneven, view="curves")
    chart, sizes = "[data-metric=loss] .chart", []
    for _ in range(3):
        sizes.append([page.box(chart)[side] for side in ("width", "height")])
        page.click("[data-metric=loss] [id^=large-]")
    assert sizes[0] == sizes[2] and sizes[1][0] > 1.9 * sizes[0][0] and sizes[1][1] > 2 * sizes[0][1]
