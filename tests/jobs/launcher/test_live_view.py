"""The live view, in a real pseudo-terminal that is read through a terminal emulator."""
import fcntl
import os
import pty
import re
import select
import signal
import struct
import termios

import pytest
from harness import SCRIPT, TEST_PACKAGES, TRAINRUN, Job, lines_of, need, start, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.about("memory", "threads")]

TRAINING = ("total 100000; for 100000; log loss mix; log größe%20of%20a%20very%20long%20name%20indeed step; "
            "sleep 0.01; {} poll 0; end")


class Terminal:
    def __init__(self, script, *flags, columns=80, env=None):
        try:
            import pyte
        except ImportError:
            need(False, "python3-pyte", TEST_PACKAGES)
        self.screen = pyte.HistoryScreen(columns, 20, history=100000)
        self.stream, self.raw = pyte.ByteStream(self.screen), b""
        self.keyboard, terminal = pty.openpty()
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 20, columns, 0, 0))
        self.job = Job("setsid", "--ctty", "--wait", "sh", "-c", 'exec "$@" >&0 2>&0', "sh", TRAINRUN, "-n", 2, *flags,
                       SCRIPT, *lines_of(script), stdin=terminal,
                       env={"TERM": "xterm", "LC_ALL": "C.UTF-8", "NO_COLOR": "", **(env or {})})

    def text(self):
        while select.select([self.keyboard], [], [], 0.02)[0]:
            data = os.read(self.keyboard, 1 << 16)
            self.raw += data
            self.stream.feed(data)
        scrolled = ["".join(line[x].data for x in range(self.screen.columns)) for line in self.screen.history.top]
        return "\n".join(line.rstrip() for line in scrolled + self.screen.display).rstrip("\n")

    def wait_for(self, pattern):
        return wait_until(lambda: re.search(pattern, self.text()))

    def interrupt(self):
        os.write(self.keyboard, b"\x03")
        wait_until(lambda: self.text() and self.job.process.poll() is not None)
        self.job.wait(75)
        return self.text()


def test_it_shows_progress_below_the_output_and_leaves_nothing_behind():
    terminal = Terminal(TRAINING.format("@1 print a%20line; sleep 0.05;"))
    terminal.wait_for(r"a line\n[█░]{24} step \d+ of 100000 \(0%\), [\d.]+ steps/s, \w+ left\n"
                      r"loss +[\d.]+  █[▁-█]+\ngröße of a very long nam +\d+  ▁[▁-█]+\nmemory: a rank 0\.\d\d Gb, a node")
    text = terminal.interrupt()
    steps = int(re.search(r"stops after step (\d+)", text).group(1)) + 1
    assert text.splitlines().count("a line") == text.count("a line") == steps
    assert not re.search("[░▁-█]|steps/s|memory:", text) and re.search(r"\n  loss +[\d.]+ +\d+ +[\d.]+ +\d+\n", text)
    cursor = terminal.screen.cursor
    assert (cursor.x, cursor.hidden, cursor.attrs.fg, cursor.attrs.bold) == (0, False, "default", False)


def test_a_narrow_plain_terminal_gets_short_plain_lines():
    terminal = Terminal(TRAINING.format(""), columns=30, env={"NO_COLOR": 1, "LC_ALL": "C"})
    terminal.wait_for(r"\nstep \d+ of 100000.*\nloss +[\d.]+  [_.,~=*^-]+\ngröße of a ver +\d+.*\nmemory: [^\n]*$")
    assert not re.search(rb"\x1b\[[1-9][\d;]*m", terminal.raw)
    assert "memory" not in terminal.interrupt()


@pytest.mark.parametrize("flags, env", [(["--quiet"], {}), ([], {"TERM": "dumb"})])
def test_quiet_and_dumb_terminals_get_no_control_codes(flags, env):
    terminal = Terminal(TRAINING.format("@0 #200 print later;"), *flags, env=env)
    terminal.wait_for("later")
    assert ("best" in terminal.interrupt()) == (not flags) and b"\x1b" not in terminal.raw


def test_elsewhere_it_prints_an_occasional_plain_line():
    job = start(1, TRAINING.format(""))
    wait_until(lambda: re.search(r"trainrun: step \d+ of 100000 \(\d%\), [\d.]+ steps/s, \w+ left; loss [\d.]+;", job.err),
               timeout=60)
    job.signal(signal.SIGTERM)
    assert job.wait(75).err.count("steps/s") == 1 and "\x1b" not in job.err


def test_a_sweep_keeps_a_table_of_its_trials():
    with open("sweep.json", "w") as file:
        file.write('{"space": {"x": {"grid": [1, 2]}}, "metric": "score", "mode": "min"}')
    terminal = Terminal("for 100000; report score; sleep 0.01; poll 0; end", "--sweep", "sweep.json", "--max-concurrent", 1)
    terminal.wait_for(r"2 trials: 1 running, 1 waiting\n +trial +status +steps +score +x\n +0 +running +\d+ +1.5 +1$")
    text = terminal.interrupt()
    assert "running" not in text and "1 preempted, 1 waiting" in text
