"""The labels that tests declare, and the ctest tests that follow from them. tests/README.md says what each means."""
import collections
from pathlib import Path

import pytest

SUBJECTS = ("memory", "mpi", "threads")
ALL_SKIPPED = 77

_uncollected = []


def nearest(node, *names):
    return next((mark for mark in node.iter_markers() if mark.name in names), None)


def labels_of(node):
    """Its pace, whether it runs alone, and its subjects, each as words with commas between."""
    pace, about = nearest(node, "slow", "long"), nearest(node, "about", "plain")
    subjects = SUBJECTS if not about else about.args if about.name == "about" else ["plain"]
    if about and about.name == "about" and not set() < set(subjects) <= set(SUBJECTS):
        raise pytest.UsageError(f"{node.nodeid}: `about` takes some of {SUBJECTS}, not {subjects}")
    return pace.name if pace else "quick", "alone" if nearest(node, "alone") else "", ",".join(sorted(subjects))


def joined(labels):
    return ",".join(filter(None, labels))


def pytest_addoption(parser):
    parser.addoption("--labelled", metavar="A,B", help="run the tests that have exactly these labels")
    parser.addoption("--write-ctest-file", metavar="FILE", type=Path, help="with --collect-only: list the tests for ctest")


def pytest_collection_modifyitems(config, items):
    if wanted := config.getoption("labelled"):
        items[:] = [item for item in items if joined(labels_of(item)) == wanted]


def pytest_collectreport(report):
    if not report.passed:
        _uncollected.append(report.fspath)


def ctest_entry(root, file, suffix, labels, count, option=""):
    pace, alone, _ = labels
    name = "jobs/" + file.replace("/test_", "/").removesuffix(".py") + suffix
    # ctest starts the costliest first, and a fresh build has no times to go by.
    cost = count if pace == "quick" else 1000 + count
    return (f'add_test({name} ${{job_command}} "{root / file}" {option})\n'
            f'set_tests_properties({name} PROPERTIES LABELS "{joined(labels).replace(",", ";")}" RUN_SERIAL {bool(alone)}\n'
            f'  COST {cost} TIMEOUT {3600 if pace == "long" else 600} SKIP_RETURN_CODE {ALL_SKIPPED}\n'
            '  ENVIRONMENT "${job_environment}")\n')


def pytest_collection_finish(session):
    """One ctest test for each file and set of labels, so that every test is in exactly one."""
    if not (output := session.config.getoption("write_ctest_file")):
        return
    root, groups = session.config.rootpath, collections.defaultdict(list)
    for item in session.items:
        groups[item.nodeid.partition("::")[0], labels_of(item)].append(item)
    # A file that cannot be imported fails, or is skipped, as a test of its own.
    entries = [ctest_entry(root, file, "", labels_of(session), 1) for file in _uncollected]
    for (file, labels), items in groups.items():
        own = joined(label for label, usual in zip(labels, labels_of(items[0].getparent(pytest.Module))) if label != usual)
        entries.append(ctest_entry(root, file, own and f":{own}", labels, len(items), f"--labelled={joined(labels)}"))
    output.write_text("".join(entries))
