"""A pass that scripts/tidy.py remembers never hides a finding."""
import json
import shutil
import sys
from pathlib import Path

import pytest
from harness import CI_PACKAGES, SOURCE, need, run

pytestmark = pytest.mark.plain

FILES = {
    "part.c": '#include "part.h"\nint part(int number, int unused) { return number / (DIVISOR - LESS); }\n',
    "part.h": "#define DIVISOR 2\n",
    ".clang-tidy": "Checks: -*,clang-analyzer-core.*\nWarningsAsErrors: '*'\n",
}


@pytest.mark.parametrize("name, old, new", [
    ("part.c", "DIVISOR -", "1 -"),
    ("part.h", "2", "1"),
    ("compile_commands.json", "LESS=1", "LESS=2"),
    (".clang-tidy", "core.*", "core.*,misc-unused-parameters"),
])
def test_a_file_is_checked_again_when_anything_that_bears_on_it_changes(workspace, name, old, new):
    need(shutil.which("clang-tidy"), "clang-tidy", CI_PACKAGES)
    compilation = {"directory": str(workspace), "file": str(workspace / "part.c"), "command": "cc -DLESS=1 -o part.o -c part.c"}
    for file, text in {**FILES, "compile_commands.json": json.dumps([compilation])}.items():
        Path(file).write_text(text)

    def tidy(status):
        return run(sys.executable, SOURCE / "scripts/tidy.py", ".", "part.c", env={"XDG_CACHE_HOME": workspace}, status=status)

    tidy(0)
    assert len(list(Path("libtrain-lint").iterdir())) == 1
    Path(name).write_text(Path(name).read_text().replace(old, new))
    assert "part.c:2:" in tidy(1).out
    tidy(1)
