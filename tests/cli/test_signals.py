"""A real process, stopped while it is spilling."""

import contextlib
import signal
import subprocess
import sys

import pytest
from graphs import graph_of, random_visits

import itemgraph as ig

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")


@pytest.mark.parametrize(
    ("stop", "status"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGHUP", 129), ("SIGKILL", -9)]
)
def test_the_earlier_graph_survives(stop, status, tmp_path):
    graph_of("A B C").save(tmp_path / "graph")
    (spill := tmp_path / "spill").mkdir()
    header, rows = random_visits(0, events=100_000).to_csv(index=False).encode().split(b"\n", 1)
    words = ["build", "-", "--out", tmp_path / "graph", "--memory", "1MB", "--temp-dir", spill]
    process = subprocess.Popen(
        [sys.executable, "-m", "itemgraph", *words],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: [signal.signal(one, signal.SIG_DFL) for one in (signal.SIGINT, signal.SIGHUP)],
    )
    process.stdin.write(header + b"\n")
    for _ in range(2000):
        process.stdin.write(rows)
        if any(spill.glob("*/files/*")):
            break
    assert any(spill.glob("*/files/*"))
    process.send_signal(getattr(signal, stop))
    assert process.wait(60) == status
    with contextlib.suppress(BrokenPipeError):
        process.stdin.close()
    assert b"Traceback" not in process.stderr.read()
    assert ig.build_graph(tmp_path / "graph").ids.tolist() == ["A", "B", "C"]
    if stop == "SIGKILL":  # It cannot tidy up, so the next run that spills there does.
        ig.build_graph(random_visits(0, events=100_000), memory="1MB", temp_dir=spill)
    assert not any(spill.iterdir())


EASILY_MISSED = {
    "on another thread": "Timer(0.1, lambda: signal.raise_signal(signal.SIGTERM)).start()",
    "in a destructor": "type('A', (), {'__del__': lambda self: signal.raise_signal(signal.SIGTERM)})()",
}


@pytest.mark.parametrize("how", EASILY_MISSED)
def test_a_signal_that_python_would_miss_still_ends_a_waiting_run(how):
    program = [
        "import os, signal",
        "from threading import Timer",
        "from itemgraph.cli.main import stop_on_signals",
        "stop_on_signals()",
        EASILY_MISSED[how],
        "os.read(os.pipe()[0], 1)",
    ]
    assert subprocess.run([sys.executable, "-c", "\n".join(program)], timeout=30).returncode == 143
