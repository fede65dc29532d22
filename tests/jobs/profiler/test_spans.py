"""Spans, and the sessions that a program runs by itself."""
import re
from pathlib import Path

import pytest
from harness import BUILD, alone, escape, mpirun, trainrun
from trace_files import Timeline, only_trace
from trial_files import only_trial

WORK, INPUT, COMMUNICATION = range(3)


def test_a_session_on_every_rank_gives_one_trace_with_all_that_was_marked():
    odd = b'a "quoted"\n\xff name'
    trainrun(3, f"profile logs name first/run; for 4; begin load {INPUT} 1; close; begin {escape(odd)}; args {escape(odd)};"
                "work inner 0.002; instant tick; counter queue step; counter bad nan; close; mpi_allreduce; end; export")
    trace = only_trace("logs")
    name = odd.decode(errors="replace")
    assert trace.path.name == "first_run" and trace.ranks == [0, 1, 2] and len(trace.spaces) == 3
    for rank in range(3):
        assert trace.steps(rank) == [0, 1, 2, 3]
        assert trace.counts(rank) == dict.fromkeys(["step", "load", name, "inner", "tick", "queue", "MPI_Allreduce"], 4)
        assert [event["args"] for event in trace.named(name, rank)] == [
            {"batch": step, "_r": 0.5, "file": name} for step in range(4)]
        assert [event["args"]["value"] for event in trace.named("queue", rank)] == [0, 1, 2, 3]
        assert all(event["parent"] == name and 2000 <= event["dur"] for event in trace.named("inner", rank))
    assert {event["cat"] for event in trace.named("load") + trace.named("MPI_Allreduce")} == {"input", "communication"}
    assert trace.document["otherData"] == {"dropped_events": 0, "clock_error_us": 0}


def test_stop_gives_the_recording_in_memory_and_a_second_start_harms_nothing():
    job = alone("begin before; profile logs; work a 0; profile elsewhere; status; work b 0; close; profile_stop first;"
                "profile_stop none; export; status; profile -; work c 0; profile_stop second")
    assert "status 0 10 another profiling session is active" in job.out and "status 0 0" in job.out
    first, second = (Timeline(Path(f"{name}.json").read_text()) for name in ("first", "second"))
    assert [(event["name"], event["parent"]) for event in first.events] == [("before", None), ("a", "before"), ("b", "before")]
    assert second.counts() == {"c": 1} and b"/host:CPU" in Path("first.xplane.pb").read_bytes()
    assert not any(Path(name).exists() for name in ("none.json", "logs", "elsewhere"))


@pytest.mark.parametrize("level, names", [(0, ""), (1, "one"), (2, "one two"), (3, "one two three"), (9, "one two three")])
def test_levels_choose_what_is_recorded(level, names):
    alone(f"profile - level {level}; begin one; begin three {WORK} 3; args x; begin two {WORK} 2; "
          "close; close; close; profile_stop out")
    events = Timeline(Path("out.json").read_text()).events
    assert {event["name"] for event in events} == set(names.split())
    assert all(("args" in event) == (event["name"] == "three") for event in events)


def test_bad_options_and_stray_ends_are_refused_or_ignored():
    job = alone("close; close; profile - bytes 5; status; profile - ranks x; status; profile - level -1; status;"
                "profile -; close; args x; for 70; begin deep; end; profile_stop out")
    assert job.out.count("status 0 1 ") == 3 and re.search(r"\d+ events, 7 dropped", job.out)
    assert Timeline(Path("out.json").read_text()).counts()["deep"] == 63


def test_steps_nest_with_spans_that_outlast_them():
    alone("profile -; step 0; begin epoch; step 1; step 1; work a 0; step 2; close; work between 0; step 3; profile_stop out")
    timeline = Timeline(Path("out.json").read_text())
    assert timeline.steps() == [0, 1, 2, 3]
    assert [timeline.named(name)[0]["parent"] for name in ("a", "between")] == ["step", None]


def test_each_thread_gets_a_line_of_its_own():
    trainrun(2, "profile - ranks 1; span_threads; span_threads; export")
    trace = only_trace(only_trial().path)
    assert trace.ranks == [1] and len({event["tid"] for event in trace.events}) == 8
    assert trace.counts(1) == {"outer": 800, "inner": 800} and {event["parent"] for event in trace.named("inner", 1)} == {"outer"}


def test_ten_million_spans_into_a_small_buffer_keep_memory_bounded_and_are_counted():
    job = alone("profile - bytes 65536; spans 1 1; peak; spans 9999999 1; export; peak")
    before, after = map(int, re.findall(r"peak (\d+)", job.out))
    trace = only_trace(only_trial().path)
    dropped = trace.document["otherData"]["dropped_events"]
    assert after - before < 16 and 4000 < len(trace.events) == 10_000_000 - dropped and trace.summary["dropped"] == dropped
    assert f"{dropped} events did not fit".encode() in trace.spaces[0].read_bytes()


def test_names_beyond_the_limit_share_one():
    alone("profile -; spans 20000 20000; spans 3 3; profile_stop out")
    counts = Timeline(Path("out.json").read_text()).counts()
    assert len(counts) == 16383 and counts["(too many names)"] == 20000 - 16382 and counts["s2"] == 2


def test_a_large_recording_arrives_whole_below_thread_multiple():
    trainrun(3, "mpi funneled; profile -; spans 100000 7; export; mpi_finalize")
    trace = only_trace(only_trial().path)
    assert [sum(trace.counts(rank).values()) for rank in range(3)] == [100000] * 3


def test_mpi_calls_are_spans_with_no_change_to_the_program_and_ours_are_not():
    job = trainrun(3, "for 30; log a 1; mpi_ring; allreduce; #11 save; sleep 0.01; end", "--profile-steps", "10:12")
    trace = only_trace(only_trial().path)
    for rank in range(3):
        assert trace.counts(rank) == {**dict.fromkeys(["step", "MPI_Sendrecv", "MPI_Send", "MPI_Wait", "train_allreduce"], 3),
                                      "train_checkpoint": 2}
        assert trace.steps(rank) == [10, 11, 12]
    assert "traced 3 ranks, steps 10 to 12" in job.err and re.search(r"MPI_Sendrecv +communication +3 ", job.err)


@pytest.mark.parametrize("flags, seen", [([], True), (["--no-mpi-spans"], False)])
def test_a_flag_turns_the_preloading_off(flags, seen):
    trainrun(2, "for 3; mpi_barrier; end", "--profile-steps", "1:99", *flags)
    trace = only_trace(only_trial().path)
    assert trace.steps() == [1, 2] and ("MPI_Barrier" in trace.counts()) == seen


def test_a_program_can_link_the_mpi_spans_instead():
    mpirun(2, "for 3; mpi_barrier; end", program=BUILD / "tests/script_with_mpi_spans", env={"TRAIN_PROFILE_STEPS": 1})
    assert only_trace(only_trial().path).counts(1) == {"step": 1, "MPI_Barrier": 1}


def test_steps_that_never_come_get_a_message_and_no_trace():
    job = trainrun(2, "for 3; log a 1; end", "--profile-steps", "10:12")
    assert "--profile-steps gave no trace" in job.err and not (only_trial().path / "plugins").exists()
    assert "expected steps such as 10:20" in trainrun(1, "context", "--profile-steps", "5:4", status=2).err


@pytest.mark.parametrize("ending, status", [("crash", 139), ("raise 9", 137)])
def test_a_failure_names_the_open_span(ending, status):
    job = trainrun(2, f"for 9; begin backward; begin layer%1b3; #5 @1 {ending}; close; close; barrier; end", status=status)
    assert 'in step 5, in span "backward > layer\\x1b3"' in job.err
    assert only_trial().record["failure"]["span"] == "backward > layer\\x1b3"


def test_a_hang_names_each_rank_s_open_span():
    job = trainrun(3, "for 9; begin load; #5 @1 spin; close; begin sync; mpi_allreduce; close; end",
                   "--hang-timeout", 1, status=124)
    assert 'ranks 0,2: waiting in MPI_Allreduce, in step 5, in span "sync"' in job.err
    assert 'rank 1: running outside MPI, in step 5, in span "load"' in job.err
