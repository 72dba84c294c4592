"""What is checked. A case yields figures, or raises `CannotRun`."""

import os
import time
from collections.abc import Callable
from contextlib import suppress

import jax
import numpy as np

from jaxinspect._check.bench import Bench, Run, plain_jax
from jaxinspect._check.comparisons import (
    CALLS,
    CODE,
    Outcomes,
    against_clock,
    against_target,
    best_of,
    contents,
    counts,
    figure_of,
    warm_program,
)
from jaxinspect._check.figures import CannotRun, Figure, Skipped

ALLOCATOR = "the allocator"
_BEYOND_ANY_HOST_BYTES = 2**48


def cold_step(bench: Bench) -> Outcomes:
    """On a GPU this compile autotunes, and its trials must not count as calls."""
    with plain_jax():
        known = bench.programs.training_step(bench.scale)
    jitted = bench.jit(known)
    with bench.capture() as report:
        began = time.perf_counter()
        jitted.lower(*known.args).compile()
        compiled = time.perf_counter()
        jax.block_until_ready(jitted(*known.args))
        call_us = (time.perf_counter() - compiled) * 1e6
    yield from counts(report, known, 1)
    stages = ("trace_us", "lower_us", "compile_us")
    compile_us = sum(row[stage] or 0 for row in report.compiles for stage in stages)
    yield against_clock("compile time", compile_us, (compiled - began) * 1e6)
    # A first call also loads libraries, so the clock gives only a bound.
    inside = 0 < (figure_of(report, known, "time_us") or 0) <= call_us
    yield Figure("run time lies within the call", "yes" if inside else "no", "yes", "the clock")
    yield from contents(bench, report, known)


def warm_step(bench: Bench) -> Outcomes:
    known, jitted = bench.warm(bench.programs.training_step)
    report, figures = warm_program(bench, known, jitted)
    yield from figures
    yield Figure("compilations", len(report.compiles), 0, CODE)
    yield from against_target(bench, known)


def loop(bench: Bench) -> Outcomes:
    report, figures = warm_program(bench, *bench.warm(bench.programs.loop))
    yield from figures
    slowest = max(report.ops, key=lambda row: row["self_us"] or 0, default={})
    yield Figure("runs of its product", slowest.get("calls"), CALLS * bench.programs.TURNS, CODE)


def convolution(bench: Bench) -> Outcomes:
    known, jitted = bench.warm(bench.programs.convolution)
    yield from warm_program(bench, known, jitted)[1]
    yield from against_target(bench, known)


def cudnn_attention(bench: Bench) -> Outcomes:
    if "nvidia" not in bench.device.device_kind.lower():
        raise CannotRun("it needs an NVIDIA GPU, from the A100 on")
    known, jitted = bench.warm(bench.programs.cudnn_attention)
    yield from warm_program(bench, known, jitted)[1]
    yield from against_target(bench, known)


def solvers(bench: Bench) -> Outcomes:
    report, figures = warm_program(bench, *bench.warm(bench.programs.solvers))
    yield from figures
    if bench.device.platform != "tpu":
        runs = next((row["calls"] for row in report.custom_calls), None)
        yield Figure("runs of its slowest solver", runs, CALLS, CODE)


def callback(bench: Bench) -> Outcomes:
    known, jitted = bench.warm(bench.programs.callback)

    def run() -> Run:
        return bench.run(jitted, known, CALLS)

    def time_of(run: Run) -> Figure:
        ours = next((row["time_us"] for row in run.report.callbacks), None)
        slept = CALLS * bench.programs.SLEEP_US
        return Figure("time", ours, slept, "its sleep", "us", 0.15 * slept)

    first = run()
    yield Figure("calls", next((row["calls"] for row in first.report.callbacks), None), CALLS, CODE)
    yield best_of(first, run, time_of)


def pallas_kernel(bench: Bench) -> Outcomes:
    yield from warm_program(bench, *bench.warm(bench.programs.pallas_kernel))[1]


def collectives(bench: Bench) -> Outcomes:
    if jax.local_device_count() < 2:
        raise CannotRun("it needs several devices")
    known, jitted = bench.warm(bench.programs.all_reduce)
    report = bench.run(jitted, known, CALLS).report
    yield from counts(report, known, CALLS)
    yield from contents(bench, report, known)
    row = next(iter(report.collectives), {})
    yield Figure("kind", row.get("kind"), "all-reduce", CODE)
    yield Figure("devices", row.get("devices"), jax.local_device_count(), CODE)
    yield Figure("runs", row.get("calls"), CALLS, CODE)
    yield Figure("bytes", row.get("size_bytes"), 4 * known.args[0].shape[1] ** 2, CODE, "bytes")


def memory(bench: Bench) -> Outcomes:
    known, jitted = bench.warm(bench.programs.with_scratch, 2048 * min(bench.scale, 4))
    stats = bench.device.memory_stats() or {}
    # The allocator's peak is for the life of the process. With this held, the call sets a new one.
    gap = stats.get("peak_bytes_in_use", 0) - stats.get("bytes_in_use", 0)
    with plain_jax():
        ballast = jax.block_until_ready(jax.device_put(np.zeros(gap, np.uint8)))
    before = bench.device.memory_stats() or {}
    with bench.capture() as report:
        result = jax.block_until_ready(jitted(*known.args))
    after = bench.device.memory_stats() or {}
    del ballast
    kept = sum(row["size_bytes"] for row in report.arrays if row["new"])
    if not after:
        yield Figure("arrays left", kept, result.nbytes, "their nbytes", "bytes")
        yield Skipped("the allocator's figures", "this device does not report them")
        return
    grown = after["bytes_in_use"] - before["bytes_in_use"]
    yield Figure("arrays left", kept, grown, ALLOCATOR, "bytes", 0.1 * grown)
    rise = after["peak_bytes_in_use"] - before["bytes_in_use"]
    total = figure_of(report, known, "total_bytes")
    yield Figure("rise of the peak", total, rise, ALLOCATOR, "bytes", 0.1 * rise)


def out_of_memory(bench: Bench) -> Outcomes:
    if os.environ.get("TF_FORCE_UNIFIED_MEMORY"):
        raise CannotRun("with unified memory it would swap instead of failing")
    limit = (bench.device.memory_stats() or {}).get("bytes_limit")
    side = int(((2 * limit if limit else _BEYOND_ANY_HOST_BYTES) / 4) ** 0.5)
    known = bench.programs.outer_product(side)
    # An autotuner would try the program out, and so fail before there is one.
    jitted, failed = bench.jit(known, xla_gpu_autotune_level=0), True
    with suppress(jax.errors.JaxRuntimeError), bench.capture() as report:
        jax.block_until_ready(jitted(*known.args))
        failed = False
    if not failed or not any(row["error"] is None for row in report.compiles):
        raise CannotRun("this device's compiler refuses such a program, or it did not fail")
    named = "yes" if report._subject.summary.out_of_memory else "no"
    yield Figure("reported as out of memory", named, "yes", "the error")
    largest = max(report.buffers, key=lambda row: row["size_bytes"], default={})
    yield Figure("largest buffer", largest.get("size_bytes"), 4 * side**2, CODE, "bytes")


CASES: dict[str, Callable[[Bench], Outcomes]] = {
    "cold step": cold_step,
    "warm step": warm_step,
    "loop": loop,
    "convolution": convolution,
    "cuDNN attention": cudnn_attention,
    "solvers": solvers,
    "callback": callback,
    "Pallas kernel": pallas_kernel,
    "collectives": collectives,
    "memory": memory,
    "out of memory": out_of_memory,
}
