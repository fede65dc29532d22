"""The HTML report, in headless Chromium. What the page shows is compared with the trials' own files."""
import json
import math
import re
import shutil
import statistics

import pytest
from harness import SOURCE, TRAINCTL, TRAINRUN, escape, run, trainrun, wait_until
from report_pages import NARROW, Experiment, annotate, edit_record, last, numbers, shown
from trial_files import Trial, all_trials, metrics_of

pytestmark = [pytest.mark.slow, pytest.mark.plain]

HOSTILE = "</script><script>window.hacked=1</script><img src=x onerror=\"window.hacked=1\">'=\x1b"


@pytest.fixture(scope="module")
def curves(tmp_path_factory):
    made = Experiment(tmp_path_factory)
    made.run("long", "for 20011; log loss mix; log noisy 1; #11111 log loss 400; #14444 log loss -300; #15000 log loss nan;"
             "#20010 log loss 0.07; end", ranks=2, seed=9007199254740993, lr=1e-30)
    # One value in sixteen is high, so the mean is 1.19 while the middle of the extremes is 2.5.
    lines = [{**row, "noisy": 4 if row["step"] % 16 == 5 else 1} for row in made["long"].lines()]
    (made["long"].path / "result.json").write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in lines))
    extremes = "log tiny 1e-24; log huge 1e308; log denormal 1e-315; log close 1234567.000001; log seed 4294967297"
    made.run("early", f"step 0; log sparse 1; {extremes}; step 10; log sparse 2; sleep 0.2; step 40; log sparse 3; log tiny 1;"
             "log huge -1e308; log denormal 3e-315; log close 1234567.000002; log_many 60; log b/x 1; log a/x 2; log b/y 3",
             seed=1234567891, lr=1)
    made.run("late", "step 5; log sparse 10; step 30; log sparse 20", seed=1, lr=1e30)
    return made.report()


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """Twelve trials: the loss goes with lr, but for one outlier and one NaN. Each pair differs only by its seed."""
    made = Experiment(tmp_path_factory)
    for index in range(12):
        loss = {10: "1e12", 11: "nan"}.get(index, 1 + (index // 2 - 2) ** 2 + index // 2 / 4 + index % 2 / 16)
        middle = 5 + index % 2 * (index == 1)
        trial = made.run(f"t{index}", f"step 0; log epoch 0; log loss {30 + index}; step {middle};"
                         f"log loss {20 + index * 2}; step 10; log loss {loss}",
                         seed=index % 2, lr=10.0 ** -(index // 2), **{"net.kind": "ab"[index // 2 % 2]})
        edit_record(trial, command=["train"])
    annotate(made["t4"], ["keep", "two words"], "Warm restart helped")
    annotate(made["t7"], ["keep"], "slow node")
    return made.report()


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    made = Experiment(tmp_path_factory)
    word = escape(HOSTILE[:-1])
    hostile = made.run(HOSTILE, f"for 3; log loss step; log {word} 1; log constructor 2; log __proto__ 3; text {word} {word};"
                       f"image {word}i 2 2 1; end; print {escape(HOSTILE)}; exit 1", "--set", f"<b>={HOSTILE}", status=1)
    annotate(hostile, [HOSTILE], HOSTILE)
    made.run("restarted", "for 120; log loss 5; histogram weights 0 step*2; text says hello; image picture 6 4 3; save_every 50;"
             "first #70 flush; first #70 print last-words; first #70 exit 3; end", "--max-restarts", 1)
    edit_record(made.run("dead", "for 4; log loss 6; end"), status="running")
    for name, spoil in ("damaged", lambda text: text.replace('"loss"', "loss", 1)), ("cut", lambda text: text[:len(text) // 2]):
        trial = made.run(name, "for 5; log loss 7; end")
        (trial.path / "result.json").write_text(spoil(trial.text("result.json")))
    shutil.copytree(SOURCE / "tests/fixtures/format-1_771a50d1", made.storage / "script/format-1_771a50d1")
    lost = made.run("unreadable", "log loss 8")
    (lost.path / "trial.json").write_text("{")
    made.report(status=1)
    shutil.rmtree(lost.path)
    return made


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    """So many curves that each has little room. Names and values are long, and a parameter is called like a column."""
    made = Experiment(tmp_path_factory)
    first = made.run("first", "log_many 130; for 600; log loss 1; log wavy mix; #300 log wavy 900; end; log void nan;"
                     "step 610; log gaps 1; step 611; log gaps nan; step 612; log gaps nan; step 613; log gaps 2;"
                     "step 614; log gaps inf; event by_samples 0.5 70000")
    for index in range(40):
        trial = Trial(shutil.copytree(first.path, made.storage / f"script/copy_{index:08}"))
        edit_record(trial, id=f"{index:08}", name=f"{'long_' * 15}{index:02}")
        (trial.path / "params.json").write_text(json.dumps({"steps": index, "path": f"{'/long' * 60}{index % 2}"}))
    shutil.rmtree(first.path)
    made.first = trial
    return made.report()


def test_the_cursor_names_the_step_of_each_value(page, curves):
    page.open(curves, view="curves", search="sparse")
    logged = {name: dict(curves[name].curve("sparse")) for name in ("early", "late")}
    for step in 0, 5, 10, 30, 40:
        heading, rows = page.hover("sparse", 0.01 + 0.98 * step / 40)
        assert heading == f"step {step}" and rows.keys() == logged.keys()
        for name, (value, remark) in rows.items():
            own = step if step in logged[name] else min(logged[name], key=lambda other: abs(other - step))
            assert (value, remark) == (logged[name][own], "" if own == step else f"at step {own}")


def test_a_thinned_curve_keeps_its_ends_its_spikes_and_true_means(page, curves):
    logged = {step: float(value) for step, value in curves["long"].curve("loss")}
    page.open(curves, view="curves", search="loss")
    assert page.texts(".remarks") == ["long: NaN at step 15000"]
    assert page.each(".spikes", "e.getAttribute('d').split('M').length") > [2]
    heading, rows = page.hover("loss", 1)
    assert (heading, rows["long"][0]) == ("step 20010", shown(logged[20010]))
    spread = curves["long"].lines()[0]["spread"]["loss"]
    value, remark = page.hover("loss", 0)[1]["long"]
    assert [value, *numbers(remark)] == shown([logged[0], *(spread[key] for key in ("min", "min_rank", "max", "max_rank"))])
    for spike in 11111, 14444:
        page.open(curves, view="curves", search="loss", zoom=f"loss={spike - 500}_{spike + 500}")
        value, remark = page.hover("loss", 0.5)[1]["long"]
        first, final = map(int, re.fullmatch(r"mean of steps (\d+) to (\d+)", remark).groups())
        assert first <= spike <= final and value == shown(statistics.mean(logged[step] for step in range(first, final + 1)))
        low, low_step, high, high_step = numbers(re.sub(r"\(.*?\)", "", page.texts("#tooltip .extremes")[0]))
        assert spike in (low_step, high_step) and [low, high] == shown([logged[low_step], logged[high_step]])


def test_many_curves_are_joined_further_until_the_chart_is_zoomed(page, crowd):
    logged = dict(crowd.first.curve("wavy"))
    lengths = []
    for state in {}, {"show": "all"}, {"show": "all", "zoom": "wavy=0_599"}:
        page.open(crowd, (260, 800), view="curves", search="wavy", **state)
        for share in 0.1, 0.5:
            value, remark = next(iter(page.hover("wavy", share)[1].values()))
            first, final = map(int, re.fullmatch(r"mean of steps (\d+) to (\d+)", remark).groups())
            assert value == pytest.approx(statistics.mean(logged[step] for step in range(first, final + 1)), rel=1.1e-4)
        assert page.texts(".spikes") and next(iter(page.hover("wavy", 1)[1].values()))[0] == shown(logged[599])
        lengths.append(final + 1 - first)
    assert lengths == [8, 16, 8]


def test_each_run_of_values_that_are_not_finite_is_marked(page, crowd):
    page.open(crowd, view="curves", search="gaps", show="00000000")
    (marks,) = page.each(".off", "e.getAttribute('d')")
    assert ["arrow" if mark.endswith("z") else "cross" for mark in marks.split("M")[1:]] == ["cross", "arrow"]
    page.open(crowd, view="curves", search="void", show="00000000")
    assert page.texts(".off") and not page.texts(".y-tick")


def test_a_metric_on_another_axis_has_its_own_steps(page, crowd):
    page.open(crowd, view="curves", search="by_samples", show="00000039")
    assert page.hover("by_samples", 0.5) == ("step 70000", {crowd.first.record["name"]: (0.5, "")})
    page.open(crowd, view="trial", trial="00000039")
    steps = json.loads(crowd.first.text("overview.json"))["steps"]
    assert numbers(dict(page.rows("#facts tr"))["steps"])[0] == steps and not page.texts(".trouble")


def test_long_names_keep_their_ends_and_long_values_their_rows(page, crowd):
    page.open(crowd)
    assert page.box("#list .name > :last-child")["right"] <= page.box("#list .score")["left"]
    assert page.texts("#list .name > :last-child")[0] == page.listed()[0][-8:]
    assert page.each(".apart", "e.scrollHeight <= e.clientHeight") == [True, True]


def test_a_parameter_that_is_called_like_a_column_can_be_filtered(page, crowd):
    page.open(crowd, view="parameters")
    grip = page.box("[data-axis=steps] .grip")
    page.drag((grip["x"] + 12, grip["top"] + 2), (grip["x"] + 12, grip["top"] + grip["height"] / 2))
    assert sorted(int(name[-2:]) for name in page.listed()) == list(range(20, 40))


def moving_average(values, weight):
    weights = [weight ** age for age in range(len(values))]
    return sum(value * share for value, share in zip(reversed(values), weights)) / sum(weights)


def test_smoothing_is_of_all_the_values(page, curves):
    from selenium.webdriver import Keys
    page.open(curves, view="curves", search="noisy")
    page.type("#smooth", Keys.END)
    heading, rows = page.hover("noisy", 0.5)
    true = moving_average([value for step, value in curves["long"].curve("noisy") if step <= numbers(heading)[0]], 0.99)
    assert rows["long"][0] == pytest.approx(true, abs=0.02) and rows["long"][0] == pytest.approx(1.19, abs=0.01)
    page.open(curves, view="curves", search="sparse", smooth=0.5)
    value, remark = page.hover("sparse", 1)[1]["early"]
    assert value == shown(moving_average([value for _, value in curves["early"].curve("sparse")], 0.5))
    assert remark == "smoothed from 3"


def test_whole_numbers_have_all_their_digits(page, curves):
    page.open(curves, search="seed")
    headings, *rows = page.rows("#trials [role=row]")
    param, metric = [index for index, heading in enumerate(headings) if heading == "seed"]
    assert {row[0]: row[param] for row in rows} == {name: str(curves[name].params["seed"]) for name in ("long", "early", "late")}
    assert [row[metric] for row in rows if row[0] == "early"] == [str(int(last(curves["early"], "seed")))] == ["4294967297"]
    for seed, found in (9007199254740993, ["long"]), (9007199254740992, []):
        page.open(curves, filter=f"seed={seed}")
        assert page.listed() == found


@pytest.mark.parametrize("log", ["", "on"])
def test_extreme_values_are_drawn_and_no_label_is_cut(page, curves, log):
    for metric in "tiny", "huge", "denormal", "close", "seed":
        page.open(curves, NARROW, view="curves", search=metric, log=log)
        assert page.hover(metric, 0)[1]["early"][0] == shown(curves["early"].curve(metric)[0][1])
        chart, ticks = page.box(".chart"), page.texts(".y-tick")
        assert len(set(ticks)) == len(ticks) >= (1 if metric == "seed" or (log and metric == "huge") else 2)
        values = [value for _, value in curves["early"].curve(metric) if value > 0 or not log]
        assert any(min(values) <= float(tick) <= max(values) for tick in ticks)
        for label in page.each(".chart text", "e.getBoundingClientRect().toJSON()"):
            assert chart["left"] <= label["left"] and label["right"] <= chart["right"]
        assert not re.search("NaN|Infinity", "".join(page.each(".chart path", "e.getAttribute('d')")))


def test_a_parameter_that_was_never_read_is_marked(page, tmp_path_factory):
    made = Experiment(tmp_path_factory)
    made.run("right", "param double lr; log loss 1", lr=0.1)
    made.run("typo", "log loss 2", lr=0.2)
    page.open(made.report())
    marks = page.each("[role=cell].unread", "e.textContent + getComputedStyle(e, '::after').content")
    assert marks == ['0.2" (unread)"']


def test_parameters_of_any_size_have_an_axis(page, tmp_path_factory, curves):
    made = Experiment(tmp_path_factory)
    rates = [1e-30, 1e-24, 1e-9, 1, 1e30]
    for index, rate in enumerate(rates):
        trial = Trial(shutil.copytree(curves["late"].path, made.storage / f"script/late_0000000{index}"))
        edit_record(trial, id=f"0000000{index}")
        (trial.path / "params.json").write_text(json.dumps({"lr": rate}))
    page.open(made.report(), view="parameters")
    places = sorted(page.each("[data-param=lr] circle", "e.cx.baseVal.value"))
    assert [(x - places[0]) / (places[-1] - places[0]) for x in places] == pytest.approx(
        [(math.log10(rate) + 30) / 60 for rate in rates], abs=0.002)
    page.click("#tab-overview")
    assert sorted(float(row["lr"]) for row in page.table().values()) == rates


def test_every_metric_is_there_in_groups_and_is_drawn_when_it_comes_into_view(page, curves):
    logged = {name: value for row in curves["early"].lines() for name, value in metrics_of(row).items()}
    page.open(curves)
    row = page.table()["early"]
    assert [float(row[f"m{index}"]) for index in range(60)] == shown([logged[f"m{index}"] for index in range(60)])
    page.click("#tab-curves")
    assert set(page.each("[data-metric]", "e.dataset.metric")) == {*logged, "loss", "noisy"}
    assert page.each("[data-group=b] [data-metric]", "e.dataset.metric") == ["b/x", "b/y"]
    assert 0 < len(page.texts(".chart")) < 20 and not page.texts("[data-metric=m59] .chart")
    assert page.hover("m59", 0.5)[1]["early"][0] == shown(logged["m59"])
    page.click("#group-b")
    assert not page.texts("[data-group=b] .card")
    page.type("#search", "M5")
    assert page.each("[data-metric]", "e.dataset.metric") == ["m5"] + [f"m{index}" for index in range(50, 60)]


def test_the_metric_flag_limits_the_page(page, tmp_path_factory, curves):
    made = Experiment(tmp_path_factory)
    made.storage = curves["early"].path
    page.open(made.report("--metric", "m7", "--metric", "nope", "--metric", "sparse"), view="curves")
    assert page.each("[data-metric]", "e.dataset.metric") == ["sparse", "m7"] and "no trial has a metric 'nope'" in made.said


def test_time_as_the_x_axis(page, curves):
    page.open(curves, view="curves", search="sparse", filter="early")
    page.type("#x", "By time")
    times = [row["time_total_s"] for row in curves["early"].lines() if "sparse" in row]
    heading, rows = page.hover("sparse", 1)
    assert numbers(heading) == pytest.approx([times[-1]], rel=0.006) and rows == {"early": (3, "step 40")}
    xs = numbers(page.each(".line", "e.getAttribute('d')")[0])[::2]
    assert (xs[1] - xs[0]) / (xs[2] - xs[0]) == pytest.approx((times[1] - times[0]) / (times[2] - times[0]), abs=0.002)


def test_the_name_column_stays_in_place(page, curves):
    page.open(curves)
    before = page.box("[role=rowheader]")["left"], page.box("[role=columnheader]:nth-child(2)")["left"]
    page.each("#trials", "e.scrollTo(3000, 0)")
    wait_until(lambda: not page.texts("[aria-colindex='2']"))
    assert (page.box("[role=rowheader]")["left"], page.box("[role=columnheader]:nth-child(2)")["left"]) == (
        before[0], before[1] - 3000)
    assert page.box("[aria-colindex='40']")["left"] == page.box("[role=columnheader]:nth-child(40)")["left"]


def test_it_opens_on_the_best_trial_and_what_set_it_apart(page, sweep):
    best = json.loads(run(TRAINCTL, "compare", sweep.storage, "--json").out)["best"]["name"]
    page.open(sweep)
    assert page.texts("#best .winner .name") == [best] == ["t4"]
    assert float(page.texts("#best .figure")[0]) == last(sweep[best], "loss")
    pair = [last(sweep[name], "loss") for name in ("t4", "t5")]
    assert numbers(page.texts("#over-seeds")[0]) == shown([2, statistics.mean(pair), max(pair)])
    assert page.rows("#apart .setting") == [["lr", str(sweep[best].params["lr"])], ["net.kind", "a"]]
    assert page.texts("#best .tag") == ["keep", "two words"] and page.texts("#best .note") == ["Warm restart helped"]
    table = page.table()
    assert len(table) == 12 and list(table)[-2:] == ["t10", "t11"]
    assert [float(row["loss"]) for row in table.values()] == shown([last(sweep[name], "loss") for name in table])
    page.type("#better", "highest")
    assert page.texts("#best .winner .name") == ["t10"]
    page.open(sweep, goal="epoch")
    assert page.texts("#best h3") == ["Which way is better?"]


def test_a_sweep_is_ranked_by_its_own_goal_and_the_parameter_that_mattered_comes_first(page, tmp_path_factory, workspace):
    space = {"a": {"grid": [1, 2]}, "x": {"grid": [1, 2, 3, 4]}}
    (workspace / "sweep.json").write_text(json.dumps({"space": space, "metric": "loss", "mode": "max"}))
    made = Experiment(tmp_path_factory)
    trainrun(1, "param int a; report loss", "--sweep", "sweep.json", "--storage", made.storage)
    page.open(made.report())
    assert float(page.texts("#best .figure")[0]) == max(last(trial, "loss") for trial in all_trials(made.storage)) == 4
    assert page.each(".apart", "e.dataset.param") == ["x", "a"]
    assert numbers(" ".join(page.texts(".influence b"))) == pytest.approx([100, 0], abs=3)


def test_the_page_ranks_a_sweep_as_compare_does(page, tmp_path_factory, workspace):
    keys = dict(space={"x": {"grid": [4, 5, 1, 2, 9]}}, repeat={"seed": [1, 2, 3]}, metric="score", mode="min", scope="best",
                asha={"max_t": 2, "reduction_factor": 2})
    (workspace / "sweep.json").write_text(json.dumps(keys))
    made = Experiment(tmp_path_factory)
    run(TRAINRUN, "--sweep", "sweep.json", "--storage", made.storage, "--max-concurrent", 1, "--scan", "score {score}",
        "sh", "-c",
        "echo score $(($0 * 10 - $1 * $1)); [ $0 -lt 5 ] || sleep 99; echo score 99; [ $0$1 != 13 ]", "{param:x}", "{param:seed}",
        status=1)
    ranked = json.loads(run(TRAINCTL, "compare", made.storage, "--json").out)["trials"]
    assert {trial["status"] for trial in ranked} == {"finished", "stopped", "failed"}
    page.open(made.report())
    assert page.listed() == [trial["name"] for trial in ranked] and page.texts("#too-few")


def test_the_legend_has_every_trial_and_all_or_none_can_be_selected(page, sweep):
    page.open(sweep, view="curves", search="loss")
    assert page.texts("#legend > span") == page.listed()[:10] and len(page.texts(".line")) == 10
    page.click("#show-all")
    assert page.texts("#legend > span") == page.listed() and len(page.texts(".line")) == 12
    assert sorted(page.each("#legend .swatch", "getComputedStyle(e).backgroundColor")) == sorted(
        set(page.each(".line", "getComputedStyle(e).stroke")))
    assert {name: value for name, (value, _) in page.hover("loss", 0)[1].items()} == {
        name: sweep[name].curve("loss")[0][1] for name in page.listed()}
    assert max(map(float, page.texts(".y-tick"))) < 100 and len(page.texts(".off")) == 2
    page.click("#show-none")
    assert not page.texts(".line")
    page.click(f"#list-{sweep['t3'].record['id']}")
    assert page.texts("#legend > span") == ["t3"]


def test_an_outlier_and_a_nan_go_to_the_edge_of_the_scatter_plot(page, sweep):
    page.open(sweep, view="parameters")
    assert page.texts("[data-param=lr] .remarks") == ["At the edge: t10: 1000000000000; t11: NaN"]
    ticks = page.each("[data-param=lr] .y-tick", "[Number(e.textContent), e.getBoundingClientRect().y]")
    pixels_per_unit = (ticks[-1][1] - ticks[0][1]) / (ticks[-1][0] - ticks[0][0])
    dots = dict(page.each("[data-param=lr] circle", "[e.dataset.trial, e.cy.baseVal.value]"))
    losses = {trial.record["id"]: last(trial, "loss") for trial in all_trials(sweep.storage)}
    assert len(dots) == 10 and max(dots.values()) - min(dots.values()) > 120
    first = next(iter(dots))
    assert [(y - dots[first]) / pixels_per_unit for y in dots.values()] == pytest.approx(
        [losses[key] - losses[first] for key in dots], abs=0.02)
    page.click("#outliers")
    assert len(page.texts("[data-param=lr] circle")) == 11


def test_dragging_on_parallel_coordinates_filters(page, sweep):
    page.open(sweep, view="parameters")
    assert page.each("[data-axis]", "e.dataset.axis")[-1] == "loss" and len(page.texts(".strand")) == 12
    for axis, names in ("lr", range(6)), ("net.kind", [2, 3]):
        grip = page.box(f"[data-axis='{axis}'] .grip")
        page.drag((grip["x"] + 12, grip["top"] + 2), (grip["x"] + 12, grip["top"] + grip["height"] / 2))
        assert sorted(page.listed()) == [f"t{index}" for index in names] and len(page.texts(".strand")) == len(names)


def test_filters_know_words_conditions_tags_and_notes(page, sweep):
    page.open(sweep)
    for text, indices in [("T1", [1, 10, 11]), ("lr >= 0.1 seed=1", [1, 3]), ("loss<2", [4, 5]), ("tag=keep", [4, 7]),
                          ('tag="two words"', [4]), ("tag=kee", []), ("note=WARM", [4]), ("slow", [7]), ("keep -slow", [4]),
                          ("tag!=keep lr=0.01", [5]), ("net.kind=b lr<1e-4", [10, 11]), ("status=failed", []),
                          ("nope=1", range(12))]:
        page.each("#filter", "[e.focus(), e.select()]")
        page.driver.execute_cdp_cmd("Input.insertText", {"text": text})
        assert sorted(page.listed()) == sorted(page.table() if indices else []) == sorted(f"t{index}" for index in indices), text
    assert "nope" in page.texts(".mistake")[0]
    page.open(sweep)
    page.click("[id='chip-tag=keep']")
    assert {name: row["notes"] for name, row in page.table().items()} == {"t4": "Warm restart helped", "t7": "slow node"}


def test_the_mean_and_band_over_seeds(page, sweep):
    page.open(sweep, view="curves", search="loss", filter="lr>0.05")
    page.click("#seeds")
    assert len(page.texts(".line")) == len(page.texts(".band")) == 2
    rows = page.hover("loss", 0.5)[1]
    value, remark = rows["lr=0.1 net.kind=b (2 seeds)"]
    pair = [dict(sweep[name].curve("loss"))[5] for name in ("t2", "t3")]
    assert [value, *numbers(remark)] == shown([statistics.mean(pair), 2, min(pair), max(pair)])
    # This pair's second seed has no value in that step.
    other = dict(sweep["t1"].curve("loss"))
    between = other[0] + (other[6] - other[0]) * 5 / 6
    assert rows["lr=1 net.kind=a (2 seeds)"][0] == shown((dict(sweep["t0"].curve("loss"))[5] + between) / 2)
    assert [text.startswith("≈") for text in page.texts("#tooltip .value")] == [name.startswith("lr=1 ") for name in rows]


def test_the_difference_of_two_trials(page, sweep):
    a, b = sweep["t4"], sweep["t2"]
    page.open(sweep, view="compare")
    page.type("#b", "t2")
    assert sorted(page.rows("#settings tbody tr")) == [["lr", str(a.params["lr"]), str(b.params["lr"])], ["net.kind", "a", "b"]]
    ((name, *values),) = page.rows("#results tbody tr")
    assert name == "loss" and list(map(float, values)) == shown([last(a, name), last(b, name), last(b, name) - last(a, name)])
    page.click("#same")
    assert ["seed", "0", "0"] in page.rows("#settings tr")


def test_back_and_reload_keep_the_controls_and_the_charts_together(page, sweep):
    from selenium.webdriver import Keys

    def picture():
        return (page.each("input, select", "[e.id, e.value, e.checked]"), page.texts(".chart text"), page.listed(),
                page.each(".line", "e.getAttribute('d')"))

    page.open(sweep)
    pictures = []
    for act in [lambda: page.click("[id='sort-param:lr']"), lambda: page.click("#tab-curves"), lambda: page.click("#log"),
                lambda: page.type("#smooth", Keys.END), lambda: page.type("#filter", "seed=1"), lambda: page.click("#list input"),
                lambda: page.drag(page.at("loss", 0.25), page.at("loss", 0.75))]:
        pictures.append(picture())
        act()
        assert picture() != pictures[-1]
    assert page.texts("[data-metric=loss] .x-tick")[0] in "34" and page.listed()[0] == "t11"
    final = picture()
    page.driver.refresh()
    assert picture() == final
    page.driver.get("about:blank")
    for earlier in [final, *reversed(pictures)]:
        page.driver.back()
        wait_until(lambda: picture() == earlier)


def test_damage_dead_trials_and_restarted_attempts_are_shown(page, troubled):
    page.open(troubled)
    assert {name: row["status"] for name, row in page.table().items()} == {
        HOSTILE: "failed", "restarted": "finishedrestarted", "format-1": "finishedrestarteduneven", "dead": "dead",
        "damaged": "finisheddamaged", "cut": "finisheddamaged"}
    assert ("1 failed, 1 died, 2 damaged, 2 restarted after a failure, 1 had a rank that stood apart, 1 could not be read"
            in page.texts("#warning")[0])
    page.click("#warning")
    said = {name: " ".join(texts) for name, *texts in page.rows("#view .card")}
    failure = troubled["restarted"].record["attempts"][0]["failure"]
    assert f"Attempt 1 of 2: rank 0 on {failure['host']} exited with status 3 at step {failure['step']}" in said["restarted"]
    assert "last-words" in said["restarted"]
    assert "damaged lines (1 in result.json)" in said["damaged"] and "has damaged lines" in troubled.said
    assert f"only {troubled['cut'].text('result.json').count(chr(10))} of the 5 steps" in said["cut"]
    assert f"vanished after {len(troubled['dead'].lines())} steps" in said["dead"]
    assert "unreadable_" in said["Not in this report"] and "unreadable_" in troubled.said


def test_the_timeline_has_attempts_checkpoints_and_goodput(page, troubled):
    trial = troubled["restarted"]
    page.open(troubled, view="timeline")
    row, attempts, goodput = f"[data-key='{trial.record['id']}']", trial.record["attempts"], trial.record["goodput"]
    start, whole = attempts[0]["started"], attempts[-1]["ended"] - attempts[0]["started"]
    assert page.each(f"{row} .attempt", "[e.dataset.status, parseFloat(e.style.left), parseFloat(e.style.width)]") == [
        [one["status"], shown(100 * (one["started"] - start) / whole), shown(100 * (one["ended"] - one["started"]) / whole)]
        for one in attempts]
    steps = {name: json.loads(trial.text(f"{name}/.manifest.json"))["next_step"] for name in trial.checkpoints}
    assert steps and page.each(f"{row} .checkpoint", "e.title.split(',')[0]") == [
        f"{name}: resumes at step {step}" for name, step in steps.items()]
    assert dict(page.each(f"{row} [data-part]", "[e.dataset.part, parseFloat(e.style.width)]")) == shown(
        {part: 100 * seconds / sum(goodput.values()) for part, seconds in goodput.items() if seconds})


def test_texts_images_and_histograms(page, troubled):
    from selenium.webdriver import Keys
    logged = {row["step"]: row["histogram"] for row in troubled["restarted"].lines("summaries.json") if row["name"] == "weights"}
    page.open(troubled, view="media", filter="restarted")
    assert page.texts("[data-medium=says] pre") == ["hello"]
    wait_until(lambda: page.each("[data-medium=picture] img", "[e.naturalWidth, e.naturalHeight]") == [[6, 4]])
    steps = []
    for _ in range(3):
        step, kept, count = numbers(page.texts("[data-medium=weights] h3 .unit")[0])
        own = logged[step]
        assert count == len(logged) and 25 <= kept <= 51
        assert numbers(page.texts("[data-medium=weights] .medium p")[0]) == shown(
            [own["count"], own["min"], own["max"], own["sum"] / own["count"]])
        assert page.texts("[data-medium=weights] .bar")
        steps.append(step)
        page.type("[data-medium=weights] input", Keys.LEFT)
    assert max(logged) == steps[0] > steps[1] > steps[2]


def test_large_media_are_thinned_to_their_room(tmp_path_factory):
    made = Experiment(tmp_path_factory)
    trial = made.run("wordy", "for 40; log loss 1; text says hello; end")
    rows = [{**row, "text": f"{row['step']:<8}" + "word " * 100000} for row in trial.lines("summaries.json")]
    (trial.path / "summaries.json").write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows))
    (line,) = re.findall(r'<script id="media-0"[^>]*>0 (.*)', made.report().path.read_text())
    album = json.loads(line)
    assert album["logged"] == 40
    assert [(one["step"], one["text"]) for one in album["kept"]] == [(row["step"], row["text"]) for row in rows[::2] + rows[-1:]]


def test_the_keyboard_reaches_the_charts_and_keeps_its_place(page, sweep):
    from selenium.webdriver import ActionChains, Keys

    def press(*keys):
        ActionChains(page.driver).send_keys(*keys).perform()
        return page.ask("document.activeElement.id || document.activeElement.tagName")

    page.open(sweep, search="loss")
    assert press(Keys.TAB, Keys.TAB, Keys.ENTER) == "tab-curves"
    assert press(*[Keys.TAB] * 6) == "skip" and press(Keys.TAB) == "filter"
    page.type("#skip", Keys.ENTER)
    assert press(*[Keys.TAB] * 4, Keys.SPACE) == "log" and page.each("#log", "e.checked") == [True]
    assert press(*[Keys.TAB] * 5).startswith("chart-")
    for key, step in (Keys.HOME, 0), (Keys.RIGHT, 5), (Keys.END, 10), (Keys.LEFT, 6):
        press(key)
        assert page.texts("#tooltip:not([hidden]) h4") == [f"step {step}"]
    assert press("+").startswith("chart-") and page.texts(".x-tick")[0] == "3"
    assert page.texts("#tooltip:not([hidden]) h4") == ["step 6"] and page.texts(".cursor circle")
    assert press("-").startswith("chart-") and page.texts(".x-tick")[0] == "0"
    press(Keys.LEFT)
    assert page.texts("#tooltip:not([hidden]) h4") == ["step 5"]
    page.type("#list .name", Keys.ENTER)
    assert press(Keys.NULL) == "MAIN" and page.texts("#facts .name") == ["t4"]


# WCAG 2's ratio for each text, over the backgrounds of all that is around it.
FAINT_TEXTS = """(() => {
  const pixel = document.createElement("canvas").getContext("2d", {willReadFrequently: true});
  const paint = (colour) => {
    pixel.fillStyle = colour;
    pixel.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...pixel.getImageData(0, 0, 1, 1).data].map((v) => v / 255)
      .map((v) => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (e) => (e.parentElement && behind(e.parentElement), paint(getComputedStyle(e).backgroundColor));
  return [...document.querySelectorAll("body :not(script)")].flatMap((e) => {
    if (!e.checkVisibility() || !(e.placeholder || [...e.childNodes].some((node) => node instanceof Text))) return [];
    const style = getComputedStyle(e, e.placeholder && "::placeholder");
    const ratio = behind(e) / paint(e instanceof SVGElement ? style.fill : style.color);
    return Math.max(ratio, 1 / ratio) < 4.5 ? [`${e.tagName}.${e.className} ${e.dataset.status}: ${ratio}`] : [];
  });
})()"""


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_every_text_has_enough_contrast(page, troubled, theme):
    page.open(troubled, theme=theme)
    for tab in page.each("nav a", "e.id"):
        page.click(f"#{tab}")
        assert set(page.ask(FAINT_TEXTS)) == set(), tab


def test_users_text_stays_text_and_nothing_is_fetched(page, troubled):
    key, name = troubled[HOSTILE].record["id"], HOSTILE[:-1]
    places = {"": ("#trials .name", "#trials .tag", "#trials [role=cell]", ".facets .tag"),
              "curves": ("#legend > span", "h3 .name"), "parameters": (".parallel title",), "media": ("h2", "pre"),
              "compare": ("#settings td", "#results td", "#b option"), "timeline": (".timeline .name",),
              "problems": ("h3", "pre"), "trial": (".note", ".tag", "#settings td", "#results td")}
    for view, selectors in places.items():
        page.open(troubled, view=view, trial=key, a=key, goal="loss")
        for selector in selectors:
            assert any(("<b>" if view == "parameters" else name) in text for text in page.texts(selector)), (view, selector)
        if view == "curves":
            assert page.hover("__proto__", 1)[1] == {HOSTILE: (3, "")} and page.hover("constructor", 1)[1] == {HOSTILE: (2, "")}
        assert page.ask("[window.hacked, performance.getEntriesByType('resource').length]") == [None, 0]
        assert not page.texts("img:not([src^='data:image/png;base64,'])")


def test_any_address_gives_a_page(page, troubled):
    keys = "trial sort goal better point x smooth log ranks seeds outliers zoom large media closed steps a b same theme"
    for view in "constructor", "curves", "parameters", "compare", "media", "trial":
        page.open(troubled, **{**dict.fromkeys(keys.split(), HOSTILE), "view": view, "filter": "-x=", "show": "all"})
        assert page.texts("#view > *") and page.ask("window.hacked") is None


def test_a_trial_that_logged_nothing(page, tmp_path_factory):
    made = Experiment(tmp_path_factory)
    made.run("empty", "print hello")
    page.open(made.report())
    assert list(page.table()) == ["empty"]
    for tab in page.each("nav a", "e.id"):
        page.click(f"#{tab}")
        assert page.texts("#view > *")


def test_a_narrow_window_needs_no_scrolling_sideways_and_the_colours_follow_the_system(page, troubled):
    page.open(troubled, NARROW)
    for tab in page.each("nav a", "e.id"):
        page.click(f"#{tab}")
        assert page.ask("document.documentElement.scrollWidth") <= NARROW[0], tab
    for scheme in "dark", "light":
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        wait_until(lambda: (numbers(page.ask("getComputedStyle(document.body).backgroundColor"))[0] < 128) == (scheme == "dark"))
