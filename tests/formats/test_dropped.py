"""A GPU trace that lacks events says so, although the plugin loses the profiler's own warning."""

import pytest
from synthetic.nvidia import COMPUTE, STEP, Recorder, chain, steps

from jaxinspect._analysis.timing import dropped

CALLS, KEPT = 10, 6
CUT_US = 100 + 500 * KEPT - 50


def run(span="[0] GpuExecutable::ExecuteThunks"):
    recorder = steps(CALLS)
    for call in range(CALLS):
        recorder.host.event("launcher", span, 98 + 500 * call, 450, module_name="jit_step")
    return recorder


def cut(lines, *names):
    for name in names or list(lines):
        lines[name] = [event for event in lines[name] if event[1] < CUT_US]


def notes(recorder, folder):
    return [note for note in recorder.load(folder).notes if "too low" in note]


def test_a_whole_trace_has_no_note(tmp_path):
    recorder = run()
    for call in range(5):
        at = 9000 + call
        recorder.host.event("launcher", "GpuExecutable::ExecuteThunks", at, module_name="jit_same")
    assert notes(recorder, tmp_path) == []


def test_dropped_kernels(tmp_path):
    recorder = run()
    cut(recorder.gpu().lines)
    (note,) = notes(recorder, tmp_path)
    kernels = sum(not name.startswith("Memcpy") for _, name, _ in STEP)
    assert f"{(CALLS - KEPT) * kernels} of {CALLS * kernels} launches have no kernel" in note
    assert "first at 3.10 ms" in note
    assert "Trace fewer steps" in note


def test_dropped_launches(tmp_path):
    recorder = run()
    cut(recorder.host.lines, "python3")
    (note,) = notes(recorder, tmp_path)
    assert f"the last {(CALLS - KEPT) * len(STEP)} of {CALLS * len(STEP)} kernels" in note


@pytest.mark.parametrize("device", ["", "[0] "])
def test_both_dropped_at_once(tmp_path, device):
    recorder = run(f"{device}GpuExecutable::ExecuteThunks")
    cut(recorder.gpu().lines)
    cut(recorder.host.lines, "python3")
    (note,) = notes(recorder, tmp_path)
    assert "the last 4 of 10 executions" in note


def test_one_long_call_that_reaches_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(dropped, "DEFAULT_LIMIT", len(STEP))
    (note,) = notes(steps(1), tmp_path)
    assert "the profiler's limit" in note
    assert notes(steps(2), tmp_path) == []


def test_launches_that_are_recorded_into_a_graph_are_not_missing(tmp_path):
    recorder = Recorder()
    for _, kernel, _ in STEP:
        recorder.launch(kernel, 10)
    recorder.graph(STEP, 100)
    assert notes(recorder, tmp_path) == []


def test_the_profilers_own_warning_is_not_repeated(tmp_path):
    recorder = run()
    cut(recorder.gpu().lines)
    recorder.space.warnings.append("Detected GPU events dropped on node1")
    (note,) = notes(recorder, tmp_path)
    assert "Detected" in note


@pytest.mark.parametrize("device", ["", "[0] "])
def test_the_hosts_span_tells_calls_apart_and_shows_that_a_gpu_ran(tmp_path, device):
    recorder = Recorder(chain("solve@cusolver_syevd_ffi"))
    for start, kernels in ((100, "aab"), (200, "aaaab")):
        recorder.host.event("python3", f"{device}GpuExecutable::ExecuteThunks", start - 5, 50)
        recorder.call([("solve", kernel, 3) for kernel in kernels], start)
    assert [row["calls"] for row in recorder.load(tmp_path).programs] == [2]
    del recorder.gpu().lines[COMPUTE], recorder.space.planes["/device:GPU:0"]
    assert any("no GPU kernels" in note for note in recorder.load(tmp_path).notes)
