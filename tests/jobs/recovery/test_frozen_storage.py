"""A job whose file system is frozen beneath it, as one is whose server has gone."""
import os
import sys
from pathlib import Path

import pytest
from harness import AS_ROOT, TRAINRUN, need, run
from python_jobs import environment, write_program

pytestmark = [pytest.mark.slow, pytest.mark.plain]

# Nothing can kill a process that waits for it, so the script itself must always come to the thaw.
FREEZE = """
await() { for _ in $(seq 300); do "$@" && return; sleep 0.1; done; }
"$@" 2>said & await test -e ready
fsfreeze --freeze disk; touch go
await grep -q advanced said; cp said said_meanwhile
fsfreeze --unfreeze disk; wait $!"""


def test_the_storage_is_named_while_a_program_waits_to_write_its_own_file():
    mount = "truncate -s 32M image && mkfs.ext4 -qF image && mkdir -p disk && mount -o loop image disk"
    need(os.geteuid() == 0 and run("unshare", "-m", "sh", "-c", mount, status=None).status == 0,
         "a loop device", f"{AS_ROOT}, in a privileged container if in one")
    program = write_program("""
        ctx = libtrain.get_context()
        ctx.step(0); ctx.step(1)
        with ctx.checkpoint(2) as saving:
            open("ready", "w").close()
            while not os.path.exists("go"):
                time.sleep(0.01)
            if ctx.get_world_rank() == 0:
                open(os.path.join(saving, "weights"), "w").close()
        """)
    run("unshare", "-m", "bash", "-c", f"{mount} || exit{FREEZE}", "bash", TRAINRUN, "-n", 2, "--hang-timeout", 4,
        "--sample-every", 0, "--storage", "disk/runs", sys.executable, program, env=environment(), status=124, timeout=120)
    said = Path("said_meanwhile").read_text()
    assert "rank 0: waiting for the storage" in said and "suspect" not in said
