"""Each way of getting libtrain, used from outside the checkout. They build it afresh, from HEAD."""
import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from harness import BUILD, CI_PACKAGES, SOURCE, need, run
from intruders import compiler_cache
from python_jobs import environment
from trial_files import only_trial

pytestmark = [pytest.mark.long, pytest.mark.plain]

JOBS = os.cpu_count()
QUIET = "-DCMAKE_RULE_MESSAGES=OFF"  # each line of progress starts a process
PYTHON_PROGRAM = """
import libtrain
ctx = libtrain.get_context()
ctx.state.add("bytes", bytearray(b"saved"))
ctx.log("rank", ctx.get_world_rank())
ctx.state.save(1)
ctx.state.wait()
print(libtrain.__version__, libtrain.open(ctx.get_trial_dir()).tensors()["bytes"].read().decode())
print(*{line.split()[-1] for line in open("/proc/self/maps") if "/libtrain" in line}, sep="\\n")
"""


@pytest.fixture(autouse=True)
def builds_are_cached(workspace, monkeypatch):
    for name, value in compiler_cache(workspace).items():
        monkeypatch.setenv(name, str(value))


def check_the_main_job(trainrun_path, program):
    job = run(trainrun_path, "-n", 2, "--set", "epochs=1", "--profile-steps", "2:3", program, timeout=300)
    assert only_trial().curve("test/accuracy")[-1][1] > 0.8 and "cannot" not in job.err


def copy_the_example():
    shutil.copytree(SOURCE / "examples/fashion_mnist", "app")
    return sorted(Path("app").glob("*.c"))


def test_a_clone_builds_without_the_optional_parts_and_installs(workspace):
    run("git", "clone", SOURCE.as_uri(), "clone")
    run("cmake", "-S", "clone", "-B", "clone/build", QUIET, f"-DCMAKE_INSTALL_PREFIX={workspace}/prefix",
        "-DCMAKE_BUILD_TYPE=Debug", "-DTRAIN_WITH_GRPC=OFF", "-DTRAIN_WERROR=ON",
        "-DCMAKE_CXX_COMPILER=NOTFOUND", "-DCMAKE_Fortran_COMPILER=NOTFOUND")
    run("cmake", "--build", "clone/build", "--parallel", JOBS, timeout=600)
    run("cmake", "--install", "clone/build")
    shutil.rmtree("clone")
    flags = run("pkg-config", "--cflags", "--libs", "train", env={"PKG_CONFIG_PATH": next(workspace.rglob("train.pc")).parent})
    run("cc", "-O2", *copy_the_example(), *shlex.split(flags.out), "-lz", "-lm", "-o", "program")
    check_the_main_job("prefix/bin/trainrun", "./program")
    assert "libnghttp2" in run("prefix/bin/trainrun", "--listen", 0, "--set", "epochs=1", "--set", "samples=500", "./program").err


def test_fetch_content():
    copy_the_example()
    shutil.copy(SOURCE / "examples/line_fit.f90", "app")
    head = run("git", "-C", SOURCE, "rev-parse", "HEAD").out.strip()
    Path("app/CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.18)
        project(app C Fortran)
        include(FetchContent)
        FetchContent_Declare(train GIT_REPOSITORY {SOURCE.as_uri()} GIT_TAG {head})
        FetchContent_MakeAvailable(train)
        add_executable(program main.c dataset.c network.c)
        target_compile_options(program PRIVATE -O2)
        target_link_libraries(program PRIVATE train::train z m)
        add_executable(line_fit line_fit.f90)
        target_link_libraries(line_fit PRIVATE train::fortran)
        file(GENERATE OUTPUT trainrun_path CONTENT $<TARGET_FILE:train::trainrun>)
    """)
    run("cmake", "-S", "app", "-B", "build", QUIET, timeout=300)
    run("cmake", "--build", "build", "--parallel", JOBS, timeout=600)
    check_the_main_job(Path("build/trainrun_path").read_text(), "build/program")
    assert run("build/line_fit").out == "y = 3.000000 x + 1.000000\n"


def check_python_job(job, home):
    """It used the four libraries and the extension in `home`, and no others of ours."""
    version = run(BUILD / "bin/trainrun", "--version").out.split()[1]
    loaded = {line for line in job.out.splitlines() if line.startswith("/") and ".so" in line}
    assert job.out.count(f"{version} saved") == 2 and only_trial("python_results").curve("rank") == [(0, 0.5)]
    assert len(loaded) == 5 and all(path.startswith(f"{home}/") for path in loaded)


@pytest.mark.parametrize("source", ["checkout", "git URL"])
def test_pip_installs_the_package_and_the_tools_in_a_fresh_environment(workspace, source):
    """pip takes setuptools and wheel from the system, so that it needs no index. What it installs gets nothing from there."""
    environment()
    run("git", "clone", SOURCE.as_uri(), "clone")
    run(sys.executable, "-m", "venv", "--without-pip", "--system-site-packages", "venv")
    # Optimising would double the time. pip clones into TMPDIR, which must be below the cache's root.
    run("venv/bin/python", "-m", "pip", "install", "--no-index", "--no-build-isolation", "--no-cache-dir",
        "./clone" if source == "checkout" else f"git+{(workspace / 'clone').as_uri()}",
        env={"CMAKE_ARGS": f"-DCMAKE_BUILD_TYPE=None {QUIET}", "TMPDIR": workspace}, timeout=600)
    assert run("git", "-C", "clone", "status", "--porcelain").out == ""
    shutil.rmtree("clone")
    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    Path("program.py").write_text(PYTHON_PROGRAM)
    job = run("venv/bin/trainrun", "-n", 2, "--storage", "python_results", "venv/bin/python", "program.py")
    check_python_job(job, workspace / "venv")
    run("venv/bin/trainctl", "verify", only_trial("python_results").path)
    run("venv/bin/trainrun", "-n", 2, "--check")
    assert len(list(Path("venv").glob("lib/*/site-packages/libtrain/py.typed"))) == 1


def test_the_deb_installs_works_and_is_removed(workspace):
    """On layers over /usr, /etc and /var, which only this test sees."""
    need(shutil.which("dpkg-shlibdeps"), "dpkg-dev", CI_PACKAGES)
    need(os.geteuid() == 0, "root", "run sudo scripts/test-variant long")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", "package", timeout=300)
    (package,) = Path("package").glob("libtrain_*.deb")
    depends = run("dpkg-deb", "--field", package, "Depends").out
    assert all(name in depends for name in ["openmpi-bin", "libjansson4", "libhwloc15"]) and "-dev" not in depends
    environment()
    Path("program.py").write_text(PYTHON_PROGRAM)
    job = run("unshare", "--mount", "sh", "-ec", f"""
        mkdir layers && mount -t tmpfs tmpfs layers
        for top in usr etc var; do
            mkdir -p layers/$top/upper layers/$top/work
            mount -t overlay overlay -o lowerdir=/$top,upperdir=layers/$top/upper,workdir=layers/$top/work /$top
        done
        rm -f /var/lib/man-db/auto-update # or dpkg would index every manual page
        dpkg --install {package}
        cc -O2 {" ".join(map(str, copy_the_example()))} $(pkg-config --cflags --libs train) -lz -lm -o program
        trainrun -n 2 --set epochs=1 ./program
        trainctl verify
        env -u PYTHONDONTWRITEBYTECODE trainrun -n 2 --storage python_results /usr/bin/python3 program.py
        ldd program
        dpkg --remove libtrain
        test ! -e /usr/lib/python3/dist-packages/libtrain
        test ! -e /usr/bin/trainrun
    """, timeout=300)
    assert only_trial().curve("test/accuracy")[-1][1] > 0.8 and str(BUILD) not in job.out
    check_python_job(job, "/usr")
