"""nsys-jax archives in each of their layouts. These are synthetic: `test_measured.py` has a real
one, of the oldest layout."""

import json
import random
import re
import subprocess
import sys
import zipfile
from collections import Counter

import pandas as pd
import pytest
from synthetic.nsys import LAYOUTS, LOOP, OPS, PID, Profile, combined, parquet, write_zip
from synthetic.nvidia import STEP_HLO

import jaxinspect
from jaxinspect._formats import limits

TRACE = "nvtx_gpu_proj_trace/trace.parquet"
CALL_US = sum(length + 1 for _, length in OPS) - 1


def load(folder, files):
    return jaxinspect.load(write_zip(folder / "profile.zip", files))


def tables(report):
    return {name: rows for name, rows in report.to_dict().items() if name != "notes"}


def times(report):
    return {row["op"]: row["self_us"] for row in report.ops if row["self_us"]}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_ops_lines_collectives_steps_and_devices(tmp_path, layout):
    report = load(tmp_path, Profile().run().files(layout))
    (program,) = report.programs
    assert (program["name"], program["calls"], program["time_us"]) == ("step", 3, 6 * CALL_US)
    expected = Counter()
    for op, length in OPS:
        expected[op] += 6 * length
    assert times(report) == expected
    calls = {row["op"]: row["calls"] for row in report.ops}
    assert (calls[LOOP], calls["wrapped_sine"], calls["geqrf.9"]) == (3, 9, 3)
    assert {row["source"] for row in report.lines if row["line"] == 10} == {"line_10()"}
    (row,) = report.collectives
    assert (row["kind"], row["devices"], row["calls"], row["time_us"]) == ("all-reduce", 2, 3, 300)
    assert [row["time_us"] for row in report.steps] == [CALL_US] * 3
    assert [(row["device"], row["capacity_bytes"]) for row in report.devices] == [
        ("gpu:0", 84929478656),
        ("gpu:1", 84929478656),
    ]
    assert report.roofline and all(row["efficiency"] is not None for row in report.roofline)
    assert len(report.kernels) == 0


def test_a_gpu_has_the_stats_that_xlas_profiler_would_give_it(tmp_path):
    files = Profile().run().files()
    expected = {
        "device_vendor": "Nvidia",
        "gpu_device_name": "NVIDIA H100 80GB HBM3",
        "core_count": 132,
        "clock_rate": 1_980_000,
        "memory_bandwidth": 3352320000000,
        "memory_size": 84929478656,
        "compute_cap_major": 9,
        "compute_cap_minor": 0,
    }
    assert load(tmp_path, files)._subject.timing.device_stats[0].items() >= expected.items()

    del files["dump/module_0007.jit_step.gpu_target_config.pbtxt.xz"]
    names = "name smCount clockRate memoryBandwidth totalMemory computeMajor computeMinor"
    row = [expected["gpu_device_name"], 132, 1_980_000_000, 3352320000000, 84929478656, 9, 0]
    columns = pd.MultiIndex.from_product([["TARGET_INFO_GPU"], names.split()])
    files["device-metadata.parquet"] = parquet(pd.DataFrame([row], columns=columns))
    assert load(tmp_path, files)._subject.timing.device_stats[0].items() >= expected.items()


@pytest.mark.parametrize("measured", [True, False], ids=["JAX 0.7", "JAX 0.10"])
def test_autotuning_is_compile_time(tmp_path, measured):
    profile = Profile().run()
    tuner = profile.add("XlaPass:#name=autotuner,module=jit_step,program_id=7#", 1000, 9000)
    for start in (2000, 3000):
        around = tuner
        if measured:
            name = "XlaAutotunerMeasurement:#hlo_op=gemm_fusion_dot#"
            around = profile.add(name, start, start + 200, parent=tuner)
        name = "XlaModule:#hlo_module=gemm_fusion_dot#"
        trial = profile.add(name, start, start + 200, parent=around)
        profile.thunk("gemm_fusion_dot", start + 20, start + 200, parent=trial)
    report = load(tmp_path, profile.files())
    assert any("took 8.00 ms, of which its trials ran for 400 µs" in n for n in report.notes)
    assert tables(report) == tables(load(tmp_path, Profile().run().files()))


def test_a_cuda_graph_repeats_the_ranges_in_which_it_was_built(tmp_path):
    profile = Profile(gpus=1)
    for start in (1000, 2000):
        call = profile.module(start, start + 30)
        graph = profile.thunk("command_buffer_1", start, start + 20, parent=call)
        built = profile.module(start, start + 20, parent=graph)
        profile.thunk("wrapped_tanh", start, start + 20, parent=built)
        profile.thunk("geqrf.9", start + 25, start + 30, parent=call)
    report = load(tmp_path, profile.files())
    assert [(row["calls"], row["time_us"]) for row in report.programs] == [(2, 60)]
    assert times(report) == {"wrapped_tanh": 40, "geqrf.9": 10}


def test_a_cuda_graph_without_its_nodes_gets_a_note(tmp_path):
    profile = Profile(gpus=1)
    profile.thunk("command_buffer_1", 1000, 1020, parent=profile.module(1000, 1020))
    report = load(tmp_path, profile.files())
    assert [row["time_us"] for row in report.programs] == [20]
    assert {row["time_us"] for row in report.ops} == {None}
    assert any("--cuda-graph-trace=node" in note for note in report.notes)


def test_an_op_that_ran_beside_a_collective_does_not_replace_it(tmp_path):
    profile = Profile(gpus=1)
    collective = profile.thunk("all-reduce-start", 1000, 1050, parent=profile.module(1000, 1050))
    nccl = profile.add("ncclGroupEnd", 1000, 1050, parent=collective, domain="NCCL")
    profile.thunk("wrapped_tanh", 1010, 1030, parent=nccl)
    (row,) = load(tmp_path, profile.files()).collectives
    assert (row["time_us"], row["overlapped_us"]) == (50, 20)


def test_a_range_that_names_an_op_inside_a_fusion_is_part_of_that_fusion(tmp_path):
    inner = re.search(r"(sin\S*) = \S+ sine\(", STEP_HLO)[1]
    profile = Profile(gpus=1)
    call = profile.module(1000, 1100)
    for start in (1000, 1050):
        profile.thunk(inner, start, start + 2, parent=call)
        profile.thunk("wrapped_sine", start + 3, start + 10, parent=call)
    report = load(tmp_path, profile.files())
    assert [(r["op"], r["calls"], r["self_us"]) for r in report.ops if r["self_us"]] == [
        ("wrapped_sine", 2, 18)
    ]


def test_ops_of_a_call_that_began_before_the_profile_are_no_call(tmp_path):
    profile = Profile().run()
    profile.thunk("geqrf.9", 9000, 9070, thread=PID + 1)
    assert [row["calls"] for row in load(tmp_path, profile.files()).programs] == [3]


@pytest.fixture(scope="module")
def processes():
    """Three with one GPU each, whose clocks and ids differ. The last comes 200 µs late."""
    found = {}
    for number, clock in enumerate([10_000, 4000, 50_000]):
        profile = Profile(gpus=1, process=number, program_id=7 + number, host=f"node{number}")
        for call in range(3):
            waits = 200 * (number < 2)
            profile.call(clock + 1000 * call + 200 - waits, late=waits)
        found[f"rank{number}"] = profile.files()
    return found


def test_an_archive_for_each_process(processes, tmp_path):
    paths = [write_zip(tmp_path / "run" / f"{n}.zip", files) for n, files in processes.items()]
    report = jaxinspect.load(*paths)
    assert [(row["name"], row["calls"]) for row in report.programs] == [("step", 3)]
    assert [(row["host"], row["wait_us"], row["straggler"]) for row in report.hosts] == [
        ("node0", 600, False),
        ("node1", 600, False),
        ("node2", 0, True),
    ]
    ends = {(row["step"], row["start_us"] + row["time_us"]) for row in report.steps}
    assert len(ends) == 3, "the collectives put the processes on one clock"

    expected = report.to_dict()
    one = write_zip(tmp_path / "combined.zip", combined(processes))
    of_zips = write_zip(tmp_path / "all.zip", {path.name: path.read_bytes() for path in paths})
    zipfile.ZipFile(one).extractall(tmp_path / "unpacked")
    for given in ([tmp_path / "run"], [one], [of_zips], [tmp_path / "unpacked"], [*paths, one]):
        assert jaxinspect.load(*given).to_dict() == expected


def test_archives_of_two_runs_get_a_note(tmp_path):
    for calls in (2, 3):
        write_zip(tmp_path / f"{calls}.zip", Profile().run(calls).files())
    assert any("different runs" in note for note in jaxinspect.load(tmp_path).notes)


def test_without_pyarrow_a_saved_report_opens_and_an_archive_says_what_to_install(tmp_path):
    report = load(tmp_path, Profile().run().files())
    report.save(tmp_path / "saved")
    script = (
        "import sys; sys.modules['pyarrow'] = None\n"
        "from jaxinspect._cli import main; sys.exit(main())"
    )
    saved, archive = (
        subprocess.run(
            [sys.executable, "-c", script, "show", tmp_path / name, "--json"],
            capture_output=True,
            text=True,
        )
        for name in ("saved", "profile.zip")
    )
    assert json.loads(saved.stdout) == report.to_dict()
    assert (archive.returncode, archive.stderr.count("\n")) == (2, 1)
    assert "profile.zip" in archive.stderr and "pip install 'jaxinspect[nsys]'" in archive.stderr
    with zipfile.ZipFile(tmp_path / "saved") as content:
        assert not any(b"secret" in content.read(name) for name in content.namelist())


def test_an_export_for_xprof_has_the_same_ops(tmp_path):
    report = load(tmp_path, Profile().run().files())
    report.to_xprof(tmp_path / "logs")
    assert list(jaxinspect.load(tmp_path / "logs").ops) == list(report.ops)


def test_a_missing_or_damaged_part_costs_only_itself(tmp_path):
    files = Profile().run().files()
    whole = times(load(tmp_path, files))
    for name in files.keys() - {TRACE}:
        for changed in ({n: files[n] for n in files if n != name}, files | {name: files[name][:9]}):
            report = load(tmp_path, changed)
            assert times(report) == whole
            assert not any("jaxinspect-" in note for note in report.notes)


def test_source_text_comes_only_from_inside_the_archive(tmp_path):
    zipfile.ZipFile(write_zip(tmp_path / "z", Profile().run().files())).extractall(tmp_path / "d")
    (tmp_path / "private").write_text("private\n" * 20)
    (source := tmp_path / "d/sources/code/train.py").unlink()
    source.symlink_to(tmp_path / "private")
    assert {row["source"] for row in jaxinspect.load(tmp_path / "d").lines} == {None}


def test_a_bad_table_is_refused_with_its_cause(tmp_path, monkeypatch):
    files = Profile().run().files()
    other = parquet(pd.DataFrame({"Label": ["a"]}))
    for table, cause in ((files[TRACE][:-20], "cannot be decoded"), (other, "no column 'Start'")):
        with pytest.raises(jaxinspect.Error, match=f"profile.zip/{TRACE} .*{cause}"):
            load(tmp_path, files | {TRACE: table})
    monkeypatch.setattr(limits, "MAX_TABLE_ROWS", 100)
    with pytest.raises(jaxinspect.Error, match="more than 100 rows"):
        load(tmp_path, files)


@pytest.mark.parametrize("seed", range(12))
def test_tangled_ranges_give_a_report(tmp_path, seed):
    rng, profile = random.Random(seed), Profile().run(1)
    for _ in range(rng.choice([2, 20])):
        at, other = rng.randrange(len(profile.ranges)), rng.choice(profile.ranges)
        row, column = list(profile.ranges[at]), rng.randrange(1, 6)
        numbers = [-1, 0, at + 1, 2**62] if column > 1 else ["", "XlaModule:#", "Thunk:#"]
        row[column] = rng.choice([other[column], *numbers])
        profile.ranges[at] = tuple(row)
    if seed == 0:
        profile.ranges = [("TSL", "my range", 1000, 2000, None, PID)]
    report = load(tmp_path, profile.files(rng.choice(LAYOUTS)))
    assert all((row["time_us"] or 0) >= 0 for row in report.to_dict()["ops"])
    report.to_perfetto(tmp_path / "t.json")
