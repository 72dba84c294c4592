"""Times agree with the clock.

The machine may be loaded, so each capture is compared with a clock that ran in that same capture,
and the best of a few attempts counts.
"""

import time

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from lines import line_of
from running import by_the_clock, eventually

import jaxinspect


def captured(function, *args):
    """A report of one warm call, and the call's wall time in microseconds."""
    jax.block_until_ready(function(*args))
    with jaxinspect.capture() as report:
        start = time.perf_counter()
        jax.block_until_ready(function(*args))
        wall_us = (time.perf_counter() - start) * 1e6
    return report, wall_us


def matrix(n, seed=0):
    return jnp.asarray(np.random.default_rng(seed).normal(size=(n, n)) / n**0.5, jnp.float32)


def symmetric(n):
    return matrix(n) + matrix(n).T


def nap(x):
    time.sleep(0.05)
    return np.asarray(x)


CALLBACKS = {
    "pure": lambda x: jax.pure_callback(nap, x, x),
    "io": lambda x: jax.experimental.io_callback(nap, x, x, ordered=True),
    "debug_callback": lambda x: jax.debug.callback(nap, x) or x,
}


@pytest.mark.parametrize("kind", CALLBACKS)
def test_a_callback_that_sleeps_50_ms_shows_50_ms(kind):
    function = jax.jit(lambda x: CALLBACKS[kind](x * 2) + 1)

    def check():
        (row,) = captured(function, jnp.ones(8))[0].callbacks
        assert (row["kind"], row["calls"]) == (kind, 1)
        with by_the_clock():
            assert row["time_us"] == pytest.approx(50_000, rel=0.1)

    eventually(check)


@pytest.mark.parametrize(
    ("function", "make"),
    [
        pytest.param(lambda x: x @ x, lambda: matrix(1400), id="matmul"),
        pytest.param(jnp.linalg.eigh, lambda: symmetric(600), id="eigh"),
        pytest.param(lambda x: jnp.sort(x, axis=1), lambda: matrix(700), id="sort"),
        pytest.param(
            lambda x: jnp.sin(jnp.exp(jnp.cos(x))), lambda: matrix(2000), id="thread-pool fusion"
        ),
        pytest.param(
            lambda x: jax.lax.conv(x, x[:, :, :7, :7], (1, 1), "SAME"),
            lambda: jnp.ones((32, 32, 64, 64)),
            id="convolution",
        ),
    ],
)
def test_one_large_op_takes_the_wall_time(function, make):
    jitted, x = jax.jit(function), make()

    def check():
        report, wall_us = captured(jitted, x)
        (program,) = report.programs
        with by_the_clock():
            assert program["time_us"] == pytest.approx(wall_us, rel=0.15)
            assert sum(row["self_us"] for row in report.ops) == pytest.approx(wall_us, rel=0.15)
            assert next(iter(report.ops))["time_us"] > 0.7 * wall_us

    eventually(check)


def test_the_dominant_op_and_its_line_get_the_time():
    def model(x):
        y = jnp.tanh(x) + x.T
        values, vectors = jnp.linalg.eigh(y + y.T)
        return jnp.exp(vectors).sum() + values.sum()

    jitted, x = jax.jit(model), matrix(700)

    def check():
        report, wall_us = captured(jitted, x)
        (top, *others), hottest = report.ops, next(iter(report.lines))
        with by_the_clock():
            assert (top["opcode"], top["line"]) == ("custom-call", line_of(model, "eigh"))
            assert top["time_us"] == pytest.approx(wall_us, rel=0.15)
            # The end marks of the fusions before it are written only once `eigh` has returned.
            assert sum(row["time_us"] for row in others) < 0.2 * top["time_us"]
            assert hottest["line"] == top["line"]

    eventually(check)


def test_a_thread_pool_op_does_not_take_the_time_of_a_callback_after_it():
    def model(x):
        y = jnp.sin(x @ x)
        return jax.pure_callback(nap, y[0, 0], y.sum())

    jitted, x = jax.jit(model), matrix(600)

    def check():
        report, wall_us = captured(jitted, x)
        (callback,) = report.callbacks
        with by_the_clock():
            assert callback["time_us"] == pytest.approx(50_000, rel=0.1)
            assert sum(row["self_us"] for row in report.ops) == pytest.approx(wall_us, rel=0.1)

    eventually(check)


def test_a_loop_of_thread_pool_ops_takes_the_wall_time():
    jitted = jax.jit(lambda x: jax.lax.fori_loop(0, 12, lambda _, h: jnp.tanh(h @ x), x))
    x = matrix(600)

    def check():
        report, wall_us = captured(jitted, x)
        loop = next(row for row in report.ops if row["opcode"] == "while")
        with by_the_clock():
            assert loop["time_us"] == pytest.approx(wall_us, rel=0.15)
            assert loop["self_us"] < 0.15 * loop["time_us"]
            assert sum(row["self_us"] for row in report.ops) == pytest.approx(wall_us, rel=0.15)

    eventually(check)


def test_steps_take_as_long_as_their_annotations():
    jitted, x = jax.jit(lambda x: x @ x), matrix(500)
    jitted(x).block_until_ready()

    def check():
        walls = {}
        with jaxinspect.capture() as report:
            for step in range(3, 7):
                start = time.perf_counter()
                with jax.profiler.StepTraceAnnotation("train", step_num=step):
                    jitted(x).block_until_ready()
                    time.sleep(0.1 if step == 5 else 0.02)
                walls[step] = (time.perf_counter() - start) * 1e6
        steps = list(report.steps)
        with by_the_clock():
            assert {row["step"]: row["time_us"] for row in steps} == pytest.approx(walls, rel=0.05)
            assert steps[0]["step"] == 5
            assert all(0 < row["device_us"] < row["time_us"] - 19_000 for row in steps)

    eventually(check)
