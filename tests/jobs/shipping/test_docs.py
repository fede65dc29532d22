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


def uncommented_declarations(header):
    """A /** comment is for the one declaration below it. A /* comment is for all of them, down to an empty line."""
    text = re.sub(r"^(/\*\*?).*?\*/$", r"\1", header, flags=re.DOTALL | re.MULTILINE)
    for paragraph in text.split("\n\n"):
        lines = paragraph.splitlines()
        for index, line in enumerate(lines):
            is_public = line.startswith(("TRAIN_API ", "typedef ")) and not line.endswith("_;")
            if is_public and "/*" not in lines[:index] and lines[index - 1:index] != ["/**"]:
                yield line


def test_every_public_declaration_has_a_comment_of_its_own_or_its_group_s():
    sample = "/** A. */\nTRAIN_API a;\nTRAIN_API b;\n\n" \
             "/* C and\n * d. */\nTRAIN_API c;\nTRAIN_API d;\n\n/* A heading */\n\ntypedef e;\n"
    assert list(uncommented_declarations(sample)) == ["TRAIN_API b;", "typedef e;"]
    headers = list((SOURCE / "include/train").glob("*.h"))
    assert headers and [line for header in headers for line in uncommented_declarations(header.read_text())] == []


def test_every_message_on_the_troubleshooting_page_is_in_the_source():
    paths = [*SOURCE.glob("src/**/*.c"), *SOURCE.glob("launcher/**/*.c"), *SOURCE.glob("python/libtrain/*.py")]
    joined = (re.sub(r'"\s+"', "", path.read_text()) for path in paths)
    strings = "\n".join(string for text in joined for string in re.findall(r'"(?:[^"\\\n]|\\.)*"', text))
    cells = re.findall(r"^\| (`.*?`) \|", (SOURCE / "docs/troubleshooting.md").read_text(), re.MULTILINE)
    messages = [message for cell in cells for message in re.findall(r"`(.*?)`", cell)]
    gone = [message for message in messages if not re.search(".+".join(map(re.escape, message.split("..."))), strings)]
    assert messages and gone == []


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
