"""Kernels of a CUDA graph that was built before the trace name no op."""

import pytest
from synthetic.nvidia import STEP, Recorder, chain, steps


def times(rows, key="op"):
    return {row[key]: row["time_us"] for row in rows if row["time_us"]}


def graphs(folder, hlo, *launches, calls=5):
    """Each launch is one graph's kernels, as (name, microseconds)."""
    recorder, now = Recorder(hlo), 10
    for _ in range(calls):
        for number, kernels in enumerate(launches, 1):
            now = recorder.graph([(None, *each) for each in kernels], now + 5, number=number)
    return recorder.load(folder)


@pytest.mark.parametrize("linked", [True, False], ids=["graph ids", "nothing but the tag"])
def test_kernels_named_after_fusions_get_their_ops_and_lines(tmp_path, linked):
    hlo = chain("loop_sine_fusion.1:sine", "wrapped_tanh:tanh")
    kernels = [("loop_sine_fusion_1", 30), ("wrapped_tanh", 10)]
    if linked:
        report = graphs(tmp_path, hlo, kernels)
    else:
        recorder = Recorder(hlo)
        for n, (name, duration) in enumerate(kernels * 5):
            recorder.gpu().event(
                "Stream #1", name, 50 * n, duration, hlo_op="command_buffer", **recorder.program
            )
        report = recorder.load(tmp_path)
    assert times(report.ops) == {"loop_sine_fusion.1": 150, "wrapped_tanh": 50}
    assert times(report.lines, "line") == {1: 150, 2: 50}
    assert {row["calls"] for row in [*report.ops, *report.programs, *report.kernels]} == {5}
    assert not any(row["guessed"] for row in report.kernels)
    assert not any("CUDA graph" in note for note in report.notes)


@pytest.mark.parametrize(
    ("ops", "kernel"),
    [
        (("first@one", "second@two"), "sm90_xmma_gemm"),
        (("fusion.1:cosine", "fusion_1:negate"), "fusion_1"),
        (("twin:cosine", "twin.1:cosine"), "twin"),
    ],
    ids=["library", "same spelling", "identical fusions"],
)
def test_a_kernel_that_fits_two_ops_stays_unassigned(tmp_path, ops, kernel):
    hlo = chain("a:sine", "b:tanh", *ops)
    report = graphs(tmp_path, hlo, [("a", 30), ("b", 10), (kernel, 7)])
    assert times(report.ops) == {"a": 150, "b": 50}
    assert {row["time_us"] for row in report.ops if row["op"] not in "ab"} == {None}
    assert times(report.kernels) == {"a": 150, "b": 50, None: 35}
    assert any(kernel in note and "unassigned" in note for note in report.notes)


def test_library_kernels_are_placed_by_their_order_as_a_guess(tmp_path):
    hlo = chain("first@one", "a:sine", "second@two", "b:tanh")
    report = graphs(tmp_path, hlo, [("gemm", 9), ("a", 1), ("gemm", 5), ("splitk", 2), ("b", 1)])
    assert times(report.ops) == {"first": 45, "second": 35, "a": 5, "b": 5}
    assert {row["op"] for row in report.kernels if row["guessed"]} == {"first", "second"}
    assert any("guessed" in note and "command_buffer=" in note for note in report.notes)


def test_named_kernels_narrow_the_gaps_as_in_the_worked_example(tmp_path):
    hlo = chain("a:sine", "gemm.1@cublas", "b:sine", "c:tanh", "gemm.2@cublas")
    report = graphs(tmp_path, hlo, [("a", 1), ("sgemm", 2), ("a", 3), ("c", 4), ("sgemm", 5)])
    assert times(report.ops) == {"a": 5, "gemm.1": 10, "b": 15, "c": 20, "gemm.2": 25}
    assert [row["op"] for row in report.kernels if not row["guessed"]] == ["c"]


@pytest.mark.parametrize("opcodes", [["cosine"] * 3, ["cosine", "negate", "abs"]])
def test_a_kernel_that_several_fusions_share_is_split_between_them(tmp_path, opcodes):
    names = ("wrapped_slice", "wrapped_slice.1", "wrapped_slice.2")
    hlo = chain("a:sine", *map(":".join, zip(names, opcodes, strict=True)), "b:tanh")
    shared = [("wrapped_slice", duration) for duration in (2, 3, 4)]
    report = graphs(tmp_path, hlo, [("a", 1), *shared, ("b", 1)])
    assert times(report.ops) == dict(zip(names, (10, 15, 20), strict=True)) | {"a": 5, "b": 5}


def test_identical_fusions_in_two_graphs_of_one_program(tmp_path):
    hlo = chain("a:sine", "twin:cosine", "twin.1:cosine", "b:tanh")
    report = graphs(tmp_path, hlo, [("a", 1), ("twin", 2)], [("twin", 3), ("b", 4)])
    assert times(report.ops) == {"a": 5, "twin": 10, "twin.1": 15, "b": 20}
    assert [row["calls"] for row in report.programs] == [5]


def test_a_real_module_gives_the_same_times_with_and_without_graphs(tmp_path):
    recorder, now = Recorder(), 100
    for _ in range(3):
        now = recorder.graph(STEP[:3], now + 1, number=1)
        for _ in range(3):
            now = recorder.graph(STEP[3:7], now + 1, number=2)
        now = recorder.graph(STEP[15:17], now + 1, number=3)
        now = recorder.call(STEP[17:], now + 1) + 50
    report, plain = recorder.load(tmp_path), steps().load(tmp_path)
    for table in ("ops", "programs", "lines"):
        assert list(getattr(report, table)) == list(getattr(plain, table))


def test_a_graph_built_during_the_trace_beside_one_built_before(tmp_path):
    """Both have one correlation id and one scope for all their nodes, which run on two streams."""
    recorder = Recorder(chain("a:sine", "solve@lib", "b:tanh"))
    tree = recorder.space.plane("/host:__ScopeRangeCallStack__", process_id=77)
    for call in range(4):
        tree.edges[100 + call] = 50 + call
        recorder.launch("cuGraphLaunch (CudaGraph:1)", 100 * call)
        for node, (op, name) in enumerate([("a", "a"), *[("solve", "sweep")] * 2, ("b", "b")]):
            ids = {"scope_range_id": 100 + call, "cuda_graph_node_id": 1 << 32 | node}
            op = f"command_buffer_1::{op}" if call % 2 else "command_buffer_1"
            line = f"Stream #{node % 2}(Compute)"
            recorder.kernel(name, 100 * call + 9 * node, 5, op=op, line=line, at=False, **ids)
    report = recorder.load(tmp_path)
    assert times(report.ops) == {"a": 20, "solve": 40, "b": 20}
    assert {row["calls"] for row in [*report.ops, *report.programs]} == {4}


def test_without_hlo_the_kernels_are_kept_and_the_note_says_how_to_link_them(tmp_path):
    recorder = Recorder(embed=False)
    for call in range(4):
        recorder.graph(STEP[:2], 100 * call + 10)
    report = recorder.load(tmp_path)
    assert times(report.kernels, "kernel") == {"gemm_fusion_dot": 88, "wrapped_tanh": 24}
    assert [row["calls"] for row in report.programs] == [4]
    assert any("CUDA graph" in note and "dump" in note for note in report.notes)


def test_an_older_module_holds_its_graph_as_a_call(tmp_path):
    hlo = chain("a:sine", "b:tanh").replace("ENTRY main", "command_buffer")
    hlo += "\nENTRY main {\n  y = f32[64,64] parameter(0)\n"
    hlo += "  call = f32[64,64] call(y), to_apply=command_buffer\n}\n"
    recorder = Recorder(hlo)
    for n, (name, duration) in enumerate([("a", 30), ("b", 10)] * 5):
        recorder.kernel(name, 10 + 50 * n, duration, op="call", at=False if n % 2 else None)
    ops = {row["op"]: (row["calls"], row["self_us"]) for row in recorder.load(tmp_path).ops}
    assert ops == {"call": (5, 0), "a": (5, 150), "b": (5, 50)}
