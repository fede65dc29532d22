"""The manual's links lead somewhere, and its commands work."""
import os
import re
from pathlib import Path

import pytest
from harness import BUILD, SOURCE, run, start
from trial_files import only_trial, running_trial

pytestmark = pytest.mark.about("memory")

TESTS_PAGE = SOURCE / "tests/README.md"
PAGES = [SOURCE / "README.md", SOURCE / "CHANGELOG.md", TESTS_PAGE, *sorted((SOURCE / "docs").glob("*.md"))]


def commands(page):
    return re.findall(r"^    (trainctl .*)", (SOURCE / "docs" / page).read_text(), re.MULTILINE)


def test_every_link_has_a_target_and_every_page_a_link():
    linked = set()
    for page in PAGES:
        for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = (page.parent / name).resolve() if name else page
            headings = re.findall(r"^#+ (.*)", target.read_text(errors="replace"), re.MULTILINE)
            assert not anchor or anchor in [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-"))
                                            for heading in headings], (page, anchor)
            linked.add(target)
    assert set(PAGES[1:]) <= linked


def test_the_readme_s_program_is_the_short_example():
    include, main = re.search(r"```c\n(.*?\n)\n(.*?)```", PAGES[0].read_text(), re.DOTALL).groups()
    example = (SOURCE / "examples/minimal.c").read_text()
    assert include in example and main == example[example.index("int main"):]


def test_the_tests_page_lists_exactly_the_script_s_verbs():
    sources = "".join(path.read_text() for path in (SOURCE / "tests/programs").glob("*_verbs.c"))
    tables = "".join(re.findall(r"const verb_t \w+\[\] = \{(.*?)\};", sources, re.DOTALL))
    defined = {(name, "true" in rest.split()) for name, rest in re.findall(r'\{\s*"(\w+)",([^}]*)\}', tables)}
    rows = re.findall(r"^\| `(\w+)[^`]*`( †)? \|", TESTS_PAGE.read_text().split("\n## The verbs\n")[1], re.MULTILINE)
    assert {(name, bool(needs_no_context)) for name, needs_no_context in rows} == defined != set()


def test_the_tests_page_s_example_passes():
    names = {}
    exec(re.search(r"```python\n(.*?)```", TESTS_PAGE.read_text(), re.DOTALL)[1], names)
    (example,) = (value for name, value in names.items() if name.startswith("test_"))
    example()


def test_the_commands_for_a_running_job_and_then_those_for_reading_it():
    job = start(2, "param double lr; for 100000; log test/accuracy mix; sleep 0.01; save_if_due; poll 0; end", "--set", "lr=0.01")
    running_trial()
    everything = commands("profiling.md") + commands("trainctl.md")
    assert len(everything) == 11
    for command in everything:
        run("sh", "-c", command, env={"PATH": f"{BUILD}/bin:{os.environ['PATH']}"})
    job.wait()
    assert only_trial().record["status"] == "stopped" and "test/accuracy" in Path("values.csv").read_text()


def paths_on_the_architecture_page():
    """Whatever is in backquotes and has a slash or a source file's ending. Each is from the repository's root."""
    quoted = re.findall(r"`([\w./-]+)`", (SOURCE / "docs/architecture.md").read_text())
    return [word for word in quoted if "/" in word or re.search(r"\.(c|h|hpp|f90|py|js|map|md)$", word)]


def test_every_path_that_the_architecture_page_names_exists():
    paths = paths_on_the_architecture_page()
    assert paths and [path for path in paths if not (SOURCE / path).exists()] == []


def test_the_architecture_page_lists_the_folders_in_the_order_of_includes():
    folders = [line + "/" for line in (SOURCE / "scripts/include-order").read_text().splitlines() if "/" in line]
    rows = re.findall(r"^\| `((?:src|launcher)/[\w/]+/)` \|", (SOURCE / "docs/architecture.md").read_text(), re.MULTILINE)
    assert rows == folders
