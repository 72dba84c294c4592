"""The tables of a synthetic NVIDIA trace, against the times that were written into it."""

from collections import Counter

import pytest
from synthetic.nvidia import COMPUTE, NCCL, POTRF, STEP, TRANSFERS, Recorder, chain, steps

import jaxinspect
from jaxinspect._analysis.tables.roofline import roofline
from jaxinspect._analysis.tables.steps import step_summary
from jaxinspect._analysis.timing.kernel_names import short_name

BUSY = sum(duration for _, _, duration in STEP)
SPAN = BUSY + len(STEP) - 1


def by(rows, key):
    return {row[key]: row for row in rows}


def pick(row, columns):
    return tuple(row[column] for column in columns.split())


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return steps().load(tmp_path_factory.mktemp("gpu"))


def test_ops_have_the_time_of_their_kernels_and_copies(report):
    expected = Counter()
    for op, _, duration in STEP:
        expected[op] += 3 * duration
    assert {row["op"]: row["self_us"] for row in report.ops if row["self_us"]} == expected
    ops = by(report.ops, "op")
    assert pick(ops["cholesky.27"], "calls file line") == (3, "train.py", 9)
    assert pick(ops["wrapped_sine"], "calls line") == (9, 7)
    assert pick(ops["while.8"], "calls time_us self_us") == (3, 3 * 3 * 27, 0)
    assert sum(row["time_us"] for row in report.lines) == pytest.approx(3 * BUSY)
    (program,) = report.programs
    assert pick(program, "name platform calls time_us") == ("step", "cuda", 3, 3 * SPAN)


def test_kernels_have_their_launch_and_leave_out_copies(report):
    row = by(report.kernels, "kernel")[POTRF]
    assert pick(row, "program op device calls time_us") == ("step", "cholesky.27", "gpu:0", 6, 150)
    assert pick(row, "grid block registers shared_bytes") == ("128,2,1", "256,1,1", 32, 1536)
    assert pick(row, "occupancy short_name") == (0.75, "potrf_kernel")
    assert sum(row["time_us"] for row in report.kernels) == 3 * (BUSY - 2)


def test_a_custom_call_lists_its_kernels_and_its_speed(report):
    row = by(report.custom_calls, "routine")["potrf"]
    assert pick(row, "library calls time_us line") == ("cuSOLVER", 3, 240, 9)
    assert row["flops_per_s"] == pytest.approx(256**3 / 3 / 80e-6)
    assert row["kernels"] == "potrf_kernel ×6 150 µs; trsm_kernel ×6 90.0 µs"


def test_the_roofline_uses_the_peaks_of_the_device(report):
    found = roofline(report._subject)
    # NVIDIA's data sheet gives 67 TFLOP/s for f64 on tensor cores, and 3.35 TB/s.
    assert found.hardware.flops_per_s["f64"] == pytest.approx(67e12, rel=0.01)
    product, sine = (by(found.ops, "op")[op] for op in ("gemm_fusion_dot", "wrapped_sine"))
    assert product["flops_per_s"] == pytest.approx(2 * 512 * 256 * 256 / 20e-6)
    assert product["efficiency"] == pytest.approx(product["flops_per_s"] / 67e12, rel=0.01)
    assert (product["bound"], sine["bound"]) == ("compute", "memory")
    assert sine["efficiency"] == pytest.approx(2 * 512 * 256 * 8 / 5e-6 / 3.35e12, rel=0.01)
    flops = next(iter(report.programs))["flops"]
    assert found.overall.flops_per_s == pytest.approx(flops / SPAN * 1e6, rel=0.001)
    assert found.overall.compute_utilisation == pytest.approx(flops / SPAN / 67e6, rel=0.02)


def test_no_time_is_counted_twice(tmp_path):
    recorder = Recorder()
    recorder.kernel("gemm_fusion_dot_4", 100, 100, op="gemm_fusion_dot.4")
    recorder.kernel("other", 150, 70, line="Stream #11(Compute)")
    recorder.kernel(NCCL, 180, 100, op="all-reduce-start")
    recorder.kernel("MemcpyH2D", 270, 30, line=TRANSFERS)
    recorder.kernel("input_reduce_fusion", 390, 10, op="input_reduce_fusion")
    for derived in ("XLA Ops", "XLA Modules", "Framework Name Scope", "XLA Ops - from #7"):
        recorder.gpu().event(derived, "x", 100, 100, hlo_op="gemm_fusion_dot.4", **recorder.program)
    recorder.gpu(1)
    report = recorder.load(tmp_path)
    busy, idle = report.devices
    parts = "compute_us collective_us copy_us idle_us"
    assert pick(busy, parts) == (130, 60, 20, 90)
    assert pick(busy, "collective_overlapped_us copy_overlapped_us") == (40, 10)
    assert pick(busy, "kind capacity_bytes") == ("NVIDIA H100 80GB HBM3", 84_942_979_072)
    assert pick(idle, parts) == (0, 0, 0, 300)
    assert by(report.ops, "op")["gemm_fusion_dot.4"]["time_us"] == 100
    assert pick(by(report.kernels, "kernel")["other"], "program op time_us") == (None, None, 70)
    (row,) = report.collectives
    assert pick(row, "kind size_bytes exposed_us overlapped_us") == ("all-reduce", 524_288, 60, 40)
    assert row["bytes_per_s"] == pytest.approx(524_288 / 100e-6)


def test_the_device_that_comes_first_waits_in_the_collective(tmp_path):
    recorder = Recorder()
    for call in range(2):
        recorder.call(STEP, 1000 * call + 100, device=1)
        waiting = [(op, name, time + 30 * (name == NCCL)) for op, name, time in STEP]
        recorder.call(waiting, 1000 * call + 70, device=0)
    report = recorder.load(tmp_path)
    (row,) = report.collectives
    assert pick(row, "devices calls time_us wait_us line") == (2, 2, 260, 60, 8)
    assert pick(by(report.ops, "op")["geqrf.9"], "calls time_us") == (2, 280)
    assert [pick(row, "time_us device_us") for row in report.steps] == [
        (SPAN + 30, 2 * BUSY + 30)
    ] * 2


@pytest.mark.parametrize(("period", "said"), [(5000, True), (450, False)])
def test_says_when_the_host_is_the_bottleneck(tmp_path, period, said):
    recorder = Recorder()
    for call in range(3):
        recorder.call(STEP, 10 + period * call)
    assert any("host is the bottleneck" in n for n in recorder.load(tmp_path).notes) == said


def test_a_step_has_the_work_that_it_launched_even_if_that_ran_later(tmp_path):
    recorder = Recorder()
    for step, length in enumerate([20, 30, 90, 40, 25]):
        recorder.host.event("python3", "train", 100 * step, length, step_num=step + 10, _r=1)
        recorder.call(STEP, 50 + 500 * step, at=100 * step + 5)
    report = recorder.load(tmp_path)
    assert [pick(row, "step start_us time_us device_us") for row in report.steps][:2] == [
        (12, 200, 90, BUSY),
        (13, 300, 40, BUSY),
    ]
    summary = step_summary(report._subject.table("steps"))
    assert (summary.median_us, summary.spread_us, summary.slowest_us) == (30, 15, 90)


def test_scope_ranges_tell_calls_of_a_looping_custom_call_apart(tmp_path):
    recorder = Recorder(chain("solve@my_solver"))
    tree = recorder.space.plane("/host:__ScopeRangeCallStack__")
    for call, kernels in enumerate([3, 5]):
        tree.edges[10 * call + 12] = 10 * call + 11
        for n in range(kernels):
            start = 100 * call + 10 * n + 5
            recorder.kernel("sweep", start, 4, op="solve", scope_range_id=10 * call + 12)
    report = recorder.load(tmp_path)
    assert [pick(row, "calls time_us") for row in report.custom_calls] == [(2, 32)]
    assert [row["calls"] for row in [*report.programs, *report.kernels]] == [2, 8]


def test_the_hosts_spans_tell_calls_of_a_looping_custom_call_apart(tmp_path):
    recorder = Recorder(chain("solve@my_solver"))
    for call in range(2):
        recorder.host.event("python3", "GpuExecutable::ExecuteThunks", 100 * call, 60)
        for n in range(4):
            recorder.kernel("sweep", 100 * call + 10 * n + 5, 4, op="solve")
    assert [pick(row, "calls time_us") for row in recorder.load(tmp_path).ops] == [(2, 32)]


def test_programs_of_one_name_are_told_apart_by_id(tmp_path):
    recorder = Recorder(chain("a:sine"), program_id=2**63 + 5)
    recorder.kernel("a", 10, 3, op="a")
    recorder.space.embed("jit_f", 4, chain("a:tanh", "b:sine"))
    recorder.space.embed("jit_unused", 5, chain("a:tanh"))
    recorder.program["program_id"] = 4
    recorder.call([("a", "a", 5), ("b", "b", 6)], 50)
    ops = [pick(row, "program op time_us") for row in recorder.load(tmp_path).ops]
    assert ops == [("f#2", "b", 6), ("f#2", "a", 5), ("f#1", "a", 3)]


def test_a_trace_without_kernels_names_cupti_and_has_no_zeros(tmp_path):
    recorder = Recorder()
    recorder.host.event("python3", "GpuExecutable::ExecuteThunks", 5, 60)
    for with_plane in (False, True):
        if with_plane:
            recorder.gpu()
        report = recorder.load(tmp_path)
        assert any("CUPTI" in note for note in report.notes)
        assert {row["time_us"] for row in [*report.ops, *report.programs]} == {None}


def test_dropped_events_get_a_note_with_the_remedy(tmp_path):
    recorder = steps(1)
    recorder.space.warnings.append("Total 1200 events dropped: the activity buffer is full.")
    notes = recorder.load(tmp_path).notes
    assert any("1200 events dropped" in n and "gpu_max_activity_api_events" in n for n in notes)


def test_a_json_trace_cut_at_its_limit_gets_a_note(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxinspect._formats.trace.trace_json._EVENT_LIMITS", (2 * len(STEP),))
    (tmp_path / "t.json").write_text(steps(1).space.json())
    assert any("cut" in n and ".xplane.pb" in n for n in jaxinspect.load(tmp_path / "t.json").notes)


def test_the_allocators_events_give_the_memory_of_the_device(tmp_path):
    recorder = steps(1)
    for at, (event, used, size) in enumerate(
        [("Allocation", 700, 200), ("Allocation", 1700, 1000), ("Deallocation", 1500, 200)]
    ):
        for allocator, factor in (("GPU_0_bfc", 1), ("gpu_host_bfc", 9)):
            stats = {"bytes_allocated": used * factor, "allocation_bytes": size}
            recorder.host.event(COMPUTE, f"Memory{event}", at, allocator_name=allocator, **stats)
    (row,) = recorder.load(tmp_path).devices
    assert pick(row, "start_bytes peak_bytes end_bytes") == (500, 1700, 1500)


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("loop_add_fusion_2.kd", "loop_add_fusion_2"),
        (NCCL, "ncclDevKernel_AllReduce_Sum_f64_RING_LL"),
        ("void (anonymous namespace)::softmax<float, 4>(float*) const", "softmax"),
        ("void cutlass::Kernel2<cutlass_80_gemm_64x64>(Params)", "Kernel2<cutlass_80_gemm_64x64>"),
        ("void ck::kentry<ck::gfx950_t, 1, ck::FmhaBwdKernel<ck::A>>()", "kentry<FmhaBwdKernel>"),
        ("_ZN5aiter8fmha_fwdE", "fmha_fwd"),
        ("Cijk_Ailk_Bljk_BBS_BH_MT256x128x32_" + "X1_" * 300, "Cijk_Ailk_Bljk_BBS…MT256x128x32"),
        ("k" * 5000, "k" * 43 + "…" + "k" * 20),
    ],
    ids=lambda text: text[:20],
)
def test_kernel_names_are_shortened(name, short):
    assert short_name(name) == short
