"""XLA's trials of kernels are compile time. The traces are synthetic, laid out after the sources
of XLA for JAX 0.7.2 and 0.10.2; `test_measured.py` has a real one."""

import json

import pytest
from synthetic.nvidia import COMPUTE, DETAILS, STEP, TRANSFERS, Recorder, chain
from synthetic.xspace import Ref

import jaxinspect

TRIAL = {"hlo_module": Ref("gemm_fusion_dot.1"), "hlo_op": Ref("gemm_fusion_dot.1")}
COMPILING = {"tf_op": Ref("XlaCompile:"), "module": Ref("jit_step"), "program_id": 7}
LAYOUTS = {
    "on the compiling thread": (TRIAL | COMPILING, COMPILING),
    "on a thread of the pool": (TRIAL | {"tf_op": Ref("XlaModule:")}, {}),
    "with only the inherited id": (TRIAL | {"program_id": 7}, {}),
}
"""The stats of a trial's kernel, and of the kernels that fill and check its buffers."""


def recording(layout=None, *, calls=2):
    """Ten trials of 300 µs, each between two helpers of 50 µs, in a pass of 9 ms."""
    recorder = Recorder()
    recorder.kernel("MemcpyH2D", 2000, 40, line=TRANSFERS)
    if layout:
        trial, helper = LAYOUTS[layout]
        recorder.host.event("python3", "autotuner", 500, 9000)
        for start in range(1000, 6000, 500):
            recorder.kernel("fill", start, 50, **helper)
            recorder.kernel("gemm_fusion_dot", start + 60, 300, **trial)
            recorder.kernel("redzone_checker", start + 370, 50, **helper)
    for call in range(calls):
        recorder.call(STEP, 10_000 + 500 * call)
    return recorder


def load(recorder, path, kind):
    path.write_bytes(recorder.space.json().encode() if kind == "JSON" else recorder.space.encode())
    return jaxinspect.load(path)


@pytest.mark.parametrize("kind", ["XSpace", "JSON"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_trials_change_no_table_and_a_note_gives_their_time(tmp_path, layout, kind):
    warm = load(recording(), tmp_path / "warm", kind).to_dict()
    cold = load(recording(layout), tmp_path / "cold", kind).to_dict()
    (note,) = set(cold.pop("notes")) - set(warm.pop("notes"))
    assert "took 9.00 ms, of which its trials ran for 4.00 ms" in note
    assert cold == warm
    assert [(row["name"], row["calls"]) for row in cold["programs"]] == [("step", 2)]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_program_that_was_only_compiled_has_no_calls(tmp_path, layout):
    report = recording(layout, calls=0).load(tmp_path)
    assert [(row["name"], row["calls"]) for row in report.programs] == [("step", 0)]
    assert not any("CUPTI" in note for note in report.notes)


def test_the_timeline_has_the_trials_on_a_lane_of_their_own(tmp_path):
    recording("on a thread of the pool").load(tmp_path).to_perfetto(tmp_path / "t.json")
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    (lane,) = (e["tid"] for e in events if e["ph"] == "M" and e["args"].get("name") == "Autotuning")
    assert sum(e["dur"] for e in events if e["ph"] == "X" and e["tid"] == lane) == 4000


@pytest.mark.parametrize("embed", [True, False])
def test_a_module_that_jax_did_not_name_is_still_a_program(tmp_path, embed):
    recorder = Recorder(chain("a:sine").replace("jit_f", "cluster_0"), embed=embed)
    recorder.call([("a", "a", 5)], 100)
    if embed:
        recorder.host.event("python3", "jit_other:XLA GPU module", 0, 1)
    report = recorder.load(tmp_path)
    assert [(row["name"], row["calls"]) for row in report.programs] == [("cluster_0", 1)]


def test_a_compilation_that_only_sets_memory_is_not_autotuning(tmp_path):
    recorder = recording()
    recorder.gpu().event(COMPUTE, "Memset", 10, 2, memset_details=DETAILS, **COMPILING)
    report = recorder.load(tmp_path)
    assert [row["calls"] for row in report.programs] == [2]
    assert not any("Autotuning" in note for note in report.notes)
