"""Seeded mutations of good files: each gives a whole report or one `Error`, and quickly.

`FUZZ_ROUNDS=20000 pytest tests/formats/test_fuzz.py` searches further.
"""

import gzip
import io
import json
import os
import random
import re
import tarfile
import warnings

import jax
import numpy as np
import pytest
from synthetic.nvidia import STEP, STEP_HLO, steps
from synthetic.xspace import Ref, XSpace, varint

import jaxinspect
from jaxinspect._analysis.timing.timeline import timeline
from jaxinspect._formats.proto.varints import Buffer
from jaxinspect._formats.trace.xspace import read_xspace

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "60"))
NUMBERS = [b"0", b"-1", b"1", b"7", b"4294967296", b"9" * 19, b"9" * 400, b"1e999", b""]
MARKS = [*(bytes([mark]) for mark in b'{}()[],:="%\\\n'), b"null", b"[]", b"while", b"tuple"]


def mutated(data, rng, *, text):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(len(data))
        if not text:
            data[at] = rng.choice(
                [0, 1, 127, 128, 255, data[at] ^ 1, data[at] ^ 8, rng.randrange(256)]
            )
            continue
        word = re.compile(rb"\d+" if rng.random() < 0.5 else rb"[\w\-]+").search(data, at)
        low, high = word.span() if word else (at, at)
        other = re.compile(rb"[\w\-]+").search(data, rng.randrange(len(data)))
        choices = NUMBERS if word and word[0].isdigit() else [rng.choice(MARKS), other and other[0]]
        data[low:high] = rng.choice(choices) or b""
    return bytes(data)


def gpu_trace():
    recorder = steps(1)
    recorder.graph(STEP[:7], 900)
    recorder.host.event("python3", "train", 0, 950, step_num=1)
    return recorder.space


def tpu_trace():
    space = XSpace()
    plane = space.plane("/device:TPU:0", peak_teraflops_per_second=900.0)
    for call in range(2):
        plane.event("XLA Modules", "jit_step(7)", 500 * call, 400)
        plane.event("Async XLA Ops", "%all-reduce-start = f32[]", 500 * call, 40)
        for n, (op, _, _) in enumerate(STEP):
            start = 500 * call + 10 * n
            clock = {"device_offset_ps": start * 10**6, "device_duration_ps": 9 * 10**6}
            text = f"%{op} = f32[8]{{0}} fusion(f32[8]{{0}} %x), kind=kLoop"
            about = {"source": "model.py:3", "flops": 8, "hlo_category": "all-gather fusion"}
            plane.event("XLA Ops", text, start, 9, program_id=7, **clock, **about)
    return space.encode()


def tarred(trace):
    out, info = io.BytesIO(), tarfile.TarInfo("logs/a.xplane.pb")
    info.size = len(trace)
    with tarfile.open(fileobj=out, mode="w") as archive:
        archive.addfile(info, io.BytesIO(trace))
    return out.getvalue()


SAMPLES = {
    "GPU trace": lambda job: gpu_trace().encode(),
    "GPU trace, HLO apart": lambda job: steps(1, embed=False).space.encode(),
    "TPU trace, HLO apart": lambda job: tpu_trace(),
    "memory profile": lambda job: gzip.decompress(jax.profiler.device_memory_profile()),
    "tar archive": lambda job: tarred(gpu_trace().encode()),
    "TPU trace": lambda job: tpu_trace(),
    "CPU trace": lambda job: job.trace.read_bytes(),
    "HLO proto": lambda job: job.file("after_optimizations.hlo.pb").read_bytes(),
    "HLO proto, fusions late": lambda job: job.file("after_optimizations.hlo.pb").read_bytes(),
    "JSON text": lambda job: gpu_trace().json().encode(),
    "HLO text": lambda job: STEP_HLO.encode(),
    "dumped module text": lambda job: job.file("after_optimizations.txt").read_bytes(),
    "assignment text": lambda job: job.file("buffer-assignment.txt").read_bytes(),
}


def use(report):
    json.dumps(report.to_dict(), allow_nan=False)
    analysis = report._subject
    timeline(analysis.traces, analysis.timing, analysis.programs)
    return [report.program(row["program"]).hlo for row in report.programs]


@pytest.mark.parametrize("kind", SAMPLES)
def test_a_mutated_file_is_read_or_refused(job, tmp_path, monkeypatch, kind):
    if "fusions late" in kind:
        monkeypatch.setattr("jaxinspect._formats.hlo.from_proto._READ_ALL_BYTES", 0)
    good, path = SAMPLES[kind](job), tmp_path / "mutated"
    (tmp_path / "module").write_text(STEP_HLO)
    others = {
        "GPU trace, HLO apart": [tmp_path / "module"],
        "TPU trace, HLO apart": [tmp_path / "module"],
        "dumped module text": [job.file("buffer-assignment.txt")],
        "assignment text": [job.file("after_optimizations.txt")],
    }.get(kind, [])
    read = 0
    for seed in range(ROUNDS):
        path.write_bytes(mutated(good, random.Random(seed), text="text" in kind))
        try:
            report = jaxinspect.load(path, *others)
        except jaxinspect.Error as error:
            assert "\n" not in str(error)
            continue
        try:
            with warnings.catch_warnings(action="error"):
                use(report)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
        read += 1
    assert read > ROUNDS // 10


def test_varints_decode_as_they_were_written():
    rng = random.Random(0)
    values = [rng.getrandbits(rng.randint(1, 64)) for _ in range(5000)]
    ends = np.cumsum([len(varint(value)) for value in values])
    buffer = Buffer(b"".join(map(varint, values)))
    for decode in (buffer.varints, buffer.small):
        found, after = decode(np.append(0, ends[:-1]))
        assert (found.view(np.uint64).tolist(), after.tolist()) == (values, ends.tolist())


@pytest.mark.parametrize("seed", range(5))
def test_events_decode_as_they_were_written(seed, monkeypatch):
    monkeypatch.setattr("jaxinspect._formats.trace.xspace_events.BATCH", 64)
    rng, space = random.Random(seed), XSpace()
    plane = space.plane("/host:CPU")
    plane.shared["e3"] = {"number": 33, "text": "shared"}
    for _ in range(400):
        stats = {f"filler{n}": n for n in rng.sample(range(200), rng.randrange(4))}
        if rng.random() < 0.7:
            stats["number"] = rng.choice([int, int, float, str])(rng.randint(-(2**50), 2**50))
        if rng.random() < 0.7:
            stats["text"] = rng.choice([str, Ref])("é" * rng.choice([1, 5, 70, 9000]))
        stats = dict(rng.sample(list(stats.items()), len(stats)))
        times = rng.randrange(10**9), rng.choice([0, 1, 10**7])
        plane.event(f"line{rng.randrange(3)}", f"e{rng.randrange(200)}", *times, **stats)
    events = read_xspace(space.encode()).planes[0].events
    (numbers, has_number), (codes, texts) = events.integers("number"), events.texts("text")
    written = [(line, *event) for line, own in plane.lines.items() for event in own]
    assert len(events) == len(written)
    for n, (line, name, start, duration, stats) in enumerate(written):
        stats = plane.shared.get(name, {}) | stats
        assert (events.lanes[events.lane[n]].name, events.names[events.name[n]]) == (line, name)
        assert (events.start_ps[n], events.duration_ps[n]) == (round(start * 1e6), duration * 10**6)
        assert (has_number[n], numbers[n]) == ("number" in stats, int(stats.get("number", 0)))
        assert [*texts, None][codes[n]] == stats.get("text")
