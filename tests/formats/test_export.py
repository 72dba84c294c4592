"""What XProf and Perfetto are given."""

import gzip
import json
from collections import defaultdict

import jax
import jax.numpy as jnp
import pytest
from synthetic.nvidia import STEP, STEP_HLO, Recorder, steps

import jaxinspect


@pytest.fixture(scope="module")
def live():
    def product(x):
        return jnp.tanh(x @ x)

    function, x = jax.jit(product), jnp.ones((300, 300))
    function(x).block_until_ready()
    with jaxinspect.capture() as report:
        for step in range(2):
            with jax.profiler.StepTraceAnnotation("train", step_num=step):
                with jax.profiler.TraceAnnotation("my <phase>"):
                    y = function(x)
                y.block_until_ready()
    return report


def xprof(logdir):
    """The names of XProf's tools for the one run in a log folder, and a way to ask them."""
    convert = pytest.importorskip("xprof.convert.raw_to_tool_data")
    paths = [str(path) for path in logdir.glob("plugins/profile/*/*.xplane.pb")]

    def ask(tool, **options):
        return json.loads(convert.xspace_to_tool_data(paths, tool, options)[0])

    return convert.xspace_to_tool_names(paths), ask


def test_xprof_opens_a_live_capture_with_its_hlo(live, tmp_path):
    live.to_xprof(tmp_path / "new" / "logs")
    tools, ask = xprof(tmp_path / "new" / "logs")
    assert "memory_viewer" in tools
    (module,) = tmp_path.rglob("jit_product*.hlo_proto.pb")
    memory = ask("memory_viewer", module_name=module.name.removesuffix(".hlo_proto.pb"))
    assert memory["entryComputationParametersMib"] == pytest.approx(300 * 300 * 4 / 2**20)
    names = {event.get("name") for event in ask("trace_viewer")["traceEvents"]}
    assert names >= {row["op"] for row in live.ops} | {"my <phase>"}
    again = jaxinspect.load(tmp_path / "new" / "logs")
    assert list(again.ops) == list(live.ops)


def test_xprof_has_our_times_for_a_gpu_trace(tmp_path):
    report = steps().load(tmp_path)
    report.to_xprof(tmp_path / "logs")
    table = xprof(tmp_path / "logs")[1]("hlo_stats")
    ids = [column["id"] for column in table["cols"]]
    rows = [dict(zip(ids, (cell["v"] for cell in row["c"]), strict=True)) for row in table["rows"]]
    theirs = {r["hlo_op_name"]: r["total_self_time"] for r in rows if r["hlo_op_name"] != "IDLE"}
    assert theirs == pytest.approx({r["op"]: r["self_us"] for r in report.ops if r["self_us"]})


def test_a_json_trace_is_converted_for_xprof(job, tmp_path):
    report = jaxinspect.load(job.json)
    report.to_xprof(tmp_path)
    names = {event.get("name") for event in xprof(tmp_path)[1]("trace_viewer")["traceEvents"]}
    assert names >= {row["op"] for row in report.ops} | {"load batch"}
    assert list(jaxinspect.load(tmp_path).ops) == list(report.ops)


def test_a_second_export_is_a_second_run(live, tmp_path):
    live.to_xprof(tmp_path)
    live.to_xprof(tmp_path)
    assert len(list(tmp_path.glob("plugins/profile/*/*.xplane.pb"))) == 2


def test_a_report_that_xprof_cannot_use_says_so(tmp_path):
    (tmp_path / "module").write_text(STEP_HLO)
    with pytest.raises(jaxinspect.Error, match="needs a trace"):
        jaxinspect.load(tmp_path / "module").to_xprof(tmp_path / "logs")
    assert not (tmp_path / "logs").exists()


def perfetto(report, path):
    """The slices, each with its process's name, and the flows as (from, to)."""
    report.to_perfetto(path)
    events = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    names = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
    slices = [e | {"process": names[e["pid"]]} for e in events if e["ph"] == "X"]
    threads = defaultdict(list)
    for each in sorted(slices, key=lambda each: (each["ts"], -each["dur"])):
        stack = threads[each["tid"]]
        stack[:] = [end for end in stack if end > each["ts"] + 1e-6]
        assert not stack or each["ts"] + each["dur"] <= stack[-1] + 1e-6, "slices must nest"
        stack.append(each["ts"] + each["dur"])
    at = {(each["tid"], each["ts"]): each for each in slices}
    ends = {p: {e["id"]: at[e["tid"], e["ts"]] for e in events if e["ph"] == p} for p in "sf"}
    return slices, [(ends["s"][flow], ends["f"][flow]) for flow in ends["f"]]


def test_perfetto_gets_annotations_steps_ops_and_launches(live, tmp_path):
    slices, flows = perfetto(live, tmp_path / "t.json.gz")
    named = defaultdict(list)
    for each in slices:
        named[each["cat"]].append(each["name"])
    assert named["annotation"] == ["my <phase>"] * 2
    assert (named["step"], named["program"]) == (["train 0", "train 1"], ["product"] * 2)
    ops = [each for each in slices if "op" in each["args"]]
    total_us = sum(row["time_us"] for row in live.ops)
    assert sum(each["dur"] for each in ops) == pytest.approx(total_us, abs=0.001 * len(ops))
    assert [source["name"] for source, _ in flows] == ["PjitFunction(product)"] * len(ops)


def test_perfetto_links_each_kernel_to_its_launch(tmp_path):
    recorder = Recorder()
    recorder.call(STEP, 100)
    recorder.kernel("overlapping", 110, 30)
    slices, flows = perfetto(recorder.load(tmp_path), tmp_path / "t.json.gz")
    assert len(flows) == len(STEP) + 1 == sum(e["process"] == "gpu:0" for e in slices) - 1
    assert all(a["process"] == "host" and b["ts"] - a["ts"] == 1 for a, b in flows)
