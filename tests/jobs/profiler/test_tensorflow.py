"""TensorFlow's own converters, client and server, and the port that serves its protocol."""
import json
import socket
import struct
import time
from pathlib import Path

import pytest
from harness import SCRIPT, Job, alone, cluster, run, start, tool, trainrun
from trace_files import FOREVER, ctl, listening_trial, only_trace
from trial_files import fields, only_trial

pytestmark = [pytest.mark.slow, pytest.mark.about("memory", "threads")]

JOB = (f"{FOREVER} begin load 1 1; sleep 0.002; close; begin train_batch; args x; work forward 0.002; close; "
       "mpi_allreduce; poll 0; end")


def tensorflow(code, *arguments):
    return Job(tool("tensorflow", "python"), "-c", code, *arguments, env={"TF_CPP_MIN_LOG_LEVEL": 2, "no_proxy": "*"})


def listening_job():
    job = start(2, JOB, "--listen", 0)
    trial = listening_trial()
    return job, trial, trial.record["listen"]


CONVERT = """
import json, sys
from tensorflow.python.profiler.internal import _pywrap_profiler
from tensorflow.tsl.profiler.protobuf import trace_events_pb2
convert = lambda tool: _pywrap_profiler.xspace_to_tools_data([sys.argv[1]], tool, {})[0]
events = trace_events_pb2.Trace.FromString(convert("trace_viewer")).trace_events
open("pipeline", "wb").write(convert("input_pipeline_analyzer"))
print(json.dumps([{"name": event.name, "args": dict(event.args), "ps": event.duration_ps} for event in events]))
"""


def test_tensorflow_converts_our_xspace_and_finds_the_steps_and_spans():
    trainrun(2, JOB.replace("100000000", "20"), "--profile-steps", "10:14")
    trace = only_trace(only_trial().path)
    events = json.loads(tensorflow(CONVERT, trace.spaces[1]).wait(timeout=120).out)
    assert [event["name"] for event in events if "step_num" in event["args"]] == [f"train {step}" for step in range(10, 15)]
    for name in "load", "train_batch", "forward", "MPI_Allreduce":
        found = [event for event in events if event["name"] == name]
        assert len({event["args"]["group_id"] for event in found}) == 5
        assert [event["ps"] // 1000 for event in found] == [ours["end"] - ours["start"] for ours in trace.named(name, 1)]
    assert [event["args"]["batch"] for event in events if event["name"] == "train_batch"] == ["10", "11", "12", "13", "14"]
    # InputPipelineAnalysisResult: field 2 sums up the time of steps, and field 3 the share of input; their field 1 is the mean.
    means = {number: struct.unpack("<d", dict(fields(value))[1])[0]
             for number, value in fields(Path("pipeline").read_bytes()) if number in (2, 3)}
    steps, loads = trace.named("step", 1), trace.named("load", 1)
    assert means[2] == pytest.approx(sum(step["dur"] for step in steps) / 5000, rel=0.01)
    assert means[3] == pytest.approx(sum(100 * load["dur"] / step["dur"] for load, step in zip(loads, steps)) / 5, rel=0.01)


CLIENT = """
import sys, tensorflow as tf
client = tf.profiler.experimental.client
address, trial = sys.argv[1:]
print(client.monitor(address, 300, 2))
client.trace("grpc://" + address, "logs", 300)
client.trace(address, trial, 200, options=tf.profiler.experimental.ProfilerOptions(host_tracer_level=1, delay_ms=100))
for attempt in lambda: client.monitor(address, 61000), lambda: client.trace(address, "never", 61000, num_tracing_attempts=1):
    try:
        attempt()
    except tf.errors.OpError as error:
        print(type(error).__name__, error.message)
"""


def test_tensorflow_s_client_traces_and_monitors_a_running_job():
    _, trial, address = listening_job()
    out = tensorflow(CLIENT, address, trial.path).wait(timeout=120).out
    assert address.startswith("127.0.0.1:") and "steps/s" in out and "waiting %" in out
    assert "InvalidArgumentError over gRPC, the duration must be from 1 to 60000 ms" in out and "UnavailableError" in out
    sent, kept = only_trace("logs"), only_trace(trial.path)
    assert sent.ranks == kept.ranks == [0, 1] and len(sent.spaces) == len(kept.spaces) == 2
    assert "MPI_Allreduce" in sent.counts() and "MPI_Allreduce" not in kept.counts() and not Path("never").exists()


SERVER = """
import sys, time, tensorflow as tf
tf.profiler.experimental.server.start(int(sys.argv[1]))
print("serving", flush=True)
while True:
    with tf.profiler.experimental.Trace("from_tensorflow"):
        time.sleep(0.005)
"""


def test_our_trace_captures_from_a_tensorflow_server():
    # That server listens on every interface, so it gets a network of its own.
    run(*cluster(1), "sh", "-c", '"$1" -c "$2" 6009 >out & until grep -q serving out; do sleep 0.1; done; shift 2; "$@" >said',
        "sh", tool("tensorflow", "python"), SERVER, SCRIPT, "trace grpc://127.0.0.1:6009 logs - 1 300 3 name s hosts tf",
        "status", "monitor 127.0.0.1:6009 100 1", "status", timeout=120)
    assert b"from_tensorflow" in Path("logs/plugins/profile/s/tf.xplane.pb").read_bytes()
    assert Path("said").read_text().startswith("status 0 0 \nstatus 0 13 127.0.0.1:6009: ")


def test_our_client_reaches_our_server_and_tolerates_one_bad_address():
    _, trial, address = listening_job()
    with socket.create_server(("127.0.0.1", 0)) as unused:
        closed = f"127.0.0.1:{unused.getsockname()[1]}"
    job = alone(f"trace ignored logs {closed},{address} 1 200 1; status; monitor {address} 100 1; status;"
                f"trace {closed} logs - 1 100 2; status; trace {address},x logs - 1 100 1; status; "
                f"trace {address} - - 1 100 1; status")
    assert [line.split()[2] for line in job.out.splitlines() if line.startswith("status")] == ["0", "0", "13", "1", "1"]
    assert (f"cannot reach {closed}" in job.err and only_trace("logs").ranks == [0, 1]
            and not list(trial.path.glob("plugins/profile/*")))


def test_a_port_that_is_taken_does_not_stop_training():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        job = trainrun(1, "log a 1", "--listen", taken.getsockname()[1])
    assert "Address already in use. Training goes on" in job.err and "listen" not in only_trial().record
    assert "expected PORT or HOST:PORT" in trainrun(1, "context", "--listen", "a:b:70000", status=2).err


class Call:
    """Just enough HTTP/2 to send anything, and to see whether the answer is a message or a refusal."""

    def __init__(self, address, method, body, finish=True):
        host, port = address.split(":")
        self.socket = socket.create_connection((host, int(port)), timeout=20)
        headers = {":method": "POST", ":scheme": "http", ":path": f"/tensorflow.ProfilerService/{method}", ":authority": "x"}
        block = b"".join(b"\0" + bytes([len(name)]) + name.encode() + bytes([len(value)]) + value.encode()
                         for name, value in headers.items())
        pieces = [body[at:at + 16000] for at in range(0, len(body), 16000)]
        self.socket.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + self.frame(4, 0, b"", 0) + self.frame(1, 4, block))
        for index, piece in enumerate(pieces):
            self.socket.sendall(self.frame(0, finish and index + 1 == len(pieces), piece))
            time.sleep(0.05 * (len(pieces) > 1))  # in place of flow control

    @staticmethod
    def frame(kind, flags, payload, stream=1):
        return len(payload).to_bytes(3, "big") + bytes([kind, flags]) + stream.to_bytes(4, "big") + payload

    def outcome(self):
        with self.socket, self.socket.makefile("rb") as stream:
            while head := stream.read(9):
                stream.read(int.from_bytes(head[:3], "big"))
                if head[3] == 0 or (head[3] == 1 and head[4] & 1):
                    return "refused" if head[3] else "answered"
        return "dropped"


def message(payload):
    return b"\0" + len(payload).to_bytes(4, "big") + payload


def text_field(number, text):
    return bytes([number << 3 | 2, len(text)]) + text.encode()


def test_garbage_oversized_and_slow_calls_are_refused_and_training_goes_on(workspace):
    job, trial, address = listening_job()
    slow = [Call(address, "Monitor", b"\0\0", finish=False) for _ in range(20)]
    assert Call(address, "Monitor", message(b"\x08\x10")).outcome() == "answered"
    for method, body in [("Monitor", message(b"\xff\xff")), ("Monitor", b"\1" + message(b"\x08\x10")[1:]),
                         ("Monitor", b"\0\xff\xff\xff\xff"), ("Profile", message(b"")),
                         ("Profile", message(b"\x08" + b"\xff" * 9 + b"\1")), ("Stop", message(b"")),
                         ("Monitor", message(b"\x08\x10" * 40_000))]:
        assert Call(address, method, body).outcome() == "refused"
    with socket.create_connection(address.split(":"), timeout=20) as raw:
        raw.sendall(b"GET / HTTP/1.1\r\n\r\n" + bytes(range(256)))
        while raw.recv(4096):
            pass
    assert {call.outcome() for call in slow[-5:]} == {"dropped"}
    escape_attempt = message(b"\x08\x40" + text_field(5, "outside") + text_field(6, "../../../../../up")
                             + text_field(7, "../host"))
    assert Call(address, "Profile", escape_attempt).outcome() == "answered"
    assert [path.name for path in workspace.iterdir()] == ["train_results"] and not list(trial.path.glob("plugins/profile/*"))
    ctl("stop", "--wait")
    job.wait()
    trial.check_whole("a", [(step, 1) for step in range(len(trial.curve("a")))])


def test_terminate_ends_a_capture_early():
    _, _, address = listening_job()
    capture = Call(address, "Profile", message(b"\x08\xe0\xd4\x03" + text_field(6, "long")))
    ctl("monitor", "--duration", 0.2)
    assert Call(address, "Profile", message(b"\x08\x10")).outcome() == "refused"
    assert Call(address, "Terminate", message(text_field(1, "long"))).outcome() == "answered"
    assert capture.outcome() == "answered"
