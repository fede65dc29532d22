"""Usage: tidy.py BUILD_DIR FILE... [-- FLAG...]

Runs clang-tidy on the files, with the build's flags or else those that are given. It leaves out a file that has passed with
the very same tool, settings, flags, text and headers. Each pass is an empty file in the user's cache, named by their hash.
"""
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

SOURCE = Path(__file__).resolve().parents[1]
PASSES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "libtrain-lint")
# The analyser is nearly all of the time, and runs faster on huge pages.
ENVIRONMENT = {**os.environ, "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}


class Compilation(NamedTuple):
    directory: str
    words: list[str]


def output_of(*command: str, cwd: str = ".") -> str:
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@functools.cache
def settings_in(folder: Path) -> str:
    return output_of("clang-tidy", "--version") + output_of("clang-tidy", "--dump-config", str(folder / "any.c"), "--")


@functools.cache
def hash_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def inputs_of(compilation: Compilation) -> list[str]:
    """Its flags, and a hash of each file that it reads."""
    directory, words = compilation
    _, *files = shlex.split(output_of(*words, "-M", "-MF", "-", cwd=directory).replace("\\\n", " "))
    return [word.replace(str(SOURCE), "") for word in words] + [hash_of(Path(directory, file)) for file in files]


def passes(options: list[str], file: Path, compilations: list[Compilation]) -> bool:
    inputs = [settings_in(file.parent), *map(inputs_of, compilations)]
    record = PASSES / hashlib.sha256(json.dumps(inputs).encode()).hexdigest()
    if record.exists():
        return True
    tidy = subprocess.run(["clang-tidy", "--quiet", str(file), *options], env=ENVIRONMENT, capture_output=True, text=True)
    print(tidy.stdout + re.sub(r".* generated\.\n", "", tidy.stderr), end="", flush=True)
    if tidy.returncode == 0 and compilations:  # Otherwise nothing tells what it has read.
        record.touch()
    return tidy.returncode == 0


def compilations_in(build: str, names: list[str]) -> dict[Path, list[Compilation]]:
    found: dict[Path, list[Compilation]] = {Path(name).resolve(): [] for name in names}
    for entry in json.loads(Path(build, "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        del words[words.index("-o"):words.index("-o") + 2]
        found.get(Path(entry["file"]).resolve(), []).append(Compilation(entry["directory"], words))
    return found


def main(build: str, names: list[str]) -> int:
    if "--" in names:
        names, options = names[:names.index("--")], names[names.index("--"):]
        files = {Path(name).resolve(): [Compilation(".", ["cc", *options[1:], name])] for name in names}
    else:
        options, files = ["-p", build], compilations_in(build, names)
    PASSES.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all([*pool.map(functools.partial(passes, options), files, files.values())]) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
