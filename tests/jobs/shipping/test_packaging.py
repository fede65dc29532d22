"""What `cmake --install` gives a user."""
import re
import shlex
import shutil

import pytest
from harness import BUILD, SOURCE, run, trainrun
from trial_files import only_trial

pytestmark = [pytest.mark.slow, pytest.mark.plain]

MINIMAL = SOURCE / "examples/minimal.c"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """It is moved after the install, which must not matter."""
    root = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", root / "first")
    return (root / "first").rename(root / "moved")


def library(prefix, name):
    return next(prefix.rglob(name))


def check_trains(prefix, program):
    run(prefix / "bin/trainrun", "-n", 2, "--storage", "results", "--experiment", "e", program)
    assert len(only_trial("results").curve("loss")) == 1000
    shutil.rmtree("results")


def test_an_outside_program_builds_with_pkg_config(prefix):
    flags = run("pkg-config", "--cflags", "--libs", "train", env={"PKG_CONFIG_PATH": library(prefix, "train.pc").parent})
    run("cc", "-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Werror", MINIMAL, *shlex.split(flags.out), "-o", "program")
    check_trains(prefix, "./program")


def test_an_outside_project_builds_with_cmake(prefix):
    run("cmake", "-S", SOURCE / "tests/outside", "-B", "outside", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "outside")
    check_trains(prefix, "outside/shared_program")
    check_trains(prefix, "outside/static_program")
    assert run("outside/cpp_program").out == run("outside/fortran_program").out == "y = 3.000000 x + 1.000000\n"
    assert "libtrain" not in run("readelf", "-d", "outside/static_program").out


def test_a_fortran_program_builds_with_pkg_config(prefix):
    shutil.copy(SOURCE / "examples/line_fit.f90", "prog.f90")
    run("sh", "-c", re.search("gfortran .*", (SOURCE / "docs/building.md").read_text())[0],
        env={"PKG_CONFIG_PATH": library(prefix, "train.pc").parent})
    assert run("./a.out").out == "y = 3.000000 x + 1.000000\n"


@pytest.mark.parametrize("standard", ["c++11", "c++20"])
def test_the_headers_are_clean_cxx(prefix, standard):
    run("c++", f"-std={standard}", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wold-style-cast", "-Werror", "-fsyntax-only",
        f"-I{prefix}/include", SOURCE / "tests/programs/bindings.cpp")


def test_the_libraries_export_what_the_headers_declare_and_no_more(prefix):
    headers = "".join(path.read_text() for path in (prefix / "include/train").glob("*.h"))
    declared = set(re.findall(r"TRAIN_API[^;(#]*\b(train_\w+)\(", headers))
    listed = set(re.findall(r"(train_\w+);", (SOURCE / "cmake/libtrain.map").read_text()))
    shared = set(re.findall(r" [B-Z] (\w+)", run("nm", "-D", "--defined-only", library(prefix, "libtrain.so")).out))
    static = set(re.findall(r" [B-Z] (\w+)", run("nm", "-g", "--defined-only", library(prefix, "libtrain.a")).out))
    assert len(declared) > 30 and declared == listed == shared == static


@pytest.mark.parametrize("name", ["libtrain_reader", "libtrain_mpi"])
def test_the_other_libraries_export_their_lists(prefix, name):
    exported = set(re.findall(r" [B-Z] (\w+)", run("nm", "-D", "--defined-only", library(prefix, name + ".so")).out))
    listed = set(re.findall(r"(\w\w+);", (SOURCE / f"cmake/{name}.map").read_text()))
    if name == "libtrain_mpi":
        for call in re.findall(r"^[A-Z]+\((\w+),", (SOURCE / "src/mpi_spans/wrapped_calls.h").read_text(), re.MULTILINE):
            listed |= {f"MPI_{call}", f"mpi_{call.lower()}_", f"mpi_{call.lower()}_f08_"}
    assert exported == listed


def test_a_program_reads_a_trial_with_no_mpi(prefix):
    flags = run("pkg-config", "--cflags", "--libs", "train-reader", env={"PKG_CONFIG_PATH": library(prefix, "train.pc").parent})
    run("cc", SOURCE / "examples/read_trial.c", *shlex.split(flags.out), "-o", "reader")
    trainrun(2, "param double lr; for 3; log loss 1,4; flush; log loss 1,4; end; save")
    assert run("./reader", only_trial().path, "loss").out.splitlines()[1:] == [
        '{"lr":0.5}', *(f"step {step}: 2.5, from 1 to 4" for step in range(3)), "a checkpoint for step 4: whole"]
    for program in "reader", prefix / "bin/trainrun", prefix / "bin/trainctl":
        assert "libmpi" not in run("ldd", program).out


def test_only_trainctl_links_libcurl(prefix):
    binaries = [*(prefix / "bin").iterdir(), *prefix.rglob("*.so")]
    assert [path.name for path in binaries if "libcurl" in run("ldd", path).out] == ["trainctl"]


def test_the_manual_is_installed_and_names_every_call(prefix):
    page = library(prefix, "libtrain.3").read_text()
    assert all(name in page for name in re.findall(r"(train_\w+);", (SOURCE / "cmake/libtrain.map").read_text()))
    assert library(prefix, "trainrun.1").exists() and (prefix / "share/bash-completion/completions/trainrun").exists()
