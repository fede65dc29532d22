"""A program's own functions and those of the libraries that libtrain uses leave each other alone."""
import gzip
import json

import pytest
from harness import SANITIZERS, SOURCE, TRAINRUN, run, trainrun
from intruders import INTRUDERS, SHARED, compile_c, program, static_line
from trial_files import only_trial

pytestmark = [pytest.mark.slow, pytest.mark.about("memory", "mpi")]

OWN = INTRUDERS / "own_names.c"
WITH_LTO = pytest.param("-flto", marks=pytest.mark.skipif(bool(SANITIZERS), reason="needs a build without sanitizers"))


def check_trains(path):
    run(TRAINRUN, "-n", 2, path)
    trial = only_trial()
    trial.check_whole("loss", [(step, step) for step in range(3)])
    (trace,) = trial.path.glob("plugins/profile/*/*.gz")
    assert json.loads(gzip.decompress(trace.read_bytes()))["traceEvents"]


@pytest.mark.parametrize("optimise", ["-O0", WITH_LTO])
@pytest.mark.parametrize("library", ["shared", "static"])
def test_a_program_keeps_its_functions_and_the_library_its_own(library, optimise):
    check_trains(program("namesakes", OWN, optimise, *(static_line() if library == "static" else [*SHARED, "-ltrain"])))


def test_the_functions_may_be_in_a_shared_library(workspace):
    check_trains(program("namesakes", *SHARED, "-ltrain", compile_c("libown.so", "-shared", "-fPIC", OWN)))


def test_a_program_that_only_reads():
    trainrun(1, "log loss 1")
    run(program("namesakes", OWN, "-DREADER", *SHARED, "-ltrain_reader"), only_trial().path)


def test_the_libraries_are_built_without_link_time_optimisation():
    """It would keep the static library's inner names global. No option of the user's turns it on."""
    run("cmake", "-S", SOURCE, "-B", "lto", "-DCMAKE_C_FLAGS=-flto", "-DTRAIN_BUILD_EXAMPLES=OFF")
    with open("lto/compile_commands.json") as file:
        commands = [entry["command"].split() for entry in json.load(file) if "_objects.dir" in entry["command"]]
    assert commands and all([word for word in words if "lto" in word[:8]][-1] == "-fno-lto" for words in commands)
