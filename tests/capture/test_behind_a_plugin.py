"""Executables that give a new module id each time and no buffer assignment, as a GPU's do."""

import jax
import jax.numpy as jnp
import numpy as np
import plugin
import pytest
from lines import line_of
from running import captured, warm
from xla_dumps import assert_agrees, compile_with_dump

import jaxinspect
from jaxinspect._capture.programs import catalogue
from jaxinspect._capture.watchers import tracer


@pytest.fixture(autouse=True)
def behind_a_plugin(monkeypatch):
    plugin.imitate(monkeypatch)


def layer(x):
    hidden = jnp.tanh(x @ x)
    return jnp.sort(hidden @ x)


def fresh():
    return jax.jit(lambda x: layer(x))


def square(side):
    return np.ones((side, side), np.float32)


@pytest.mark.parametrize("run", [captured, warm])
def test_one_program_has_all_of_it(run):
    report = run(fresh(), square(64))
    (row,) = report.programs
    assert (row["calls"], report.notes) == (1, [])
    assert row["peak_bytes"] >= 3 * 64 * 64 * 4
    assert "tanh" in report.program("<lambda>").jaxpr
    assert {op["calls"] for op in report.ops} == {1}
    assert {op["line"] for op in report.ops} == {line_of(layer, "tanh"), line_of(layer, "sort")}


def test_namesakes_get_their_own_calls():
    f = fresh()
    for side in (8, 16, 24, 32):
        f(square(side))
    for counts in ({24: 1, 8: 2}, {16: 3, 24: 4, 40: 5}):
        with jaxinspect.capture() as report:
            for side, count in counts.items():
                for _ in range(count):
                    f(square(side))
        calls = {row["argument_bytes"]: row["calls"] for row in report.programs}
        assert calls == {4 * side**2: count for side, count in counts.items()}


def test_programs_that_differ_only_in_a_constant():
    f, x = jax.jit(lambda x, scale: jnp.sin(x) * scale, static_argnums=1), square(8)
    for scale in (2.5, 3.5, 4.5):
        f(x, scale)
    report = warm(f, x, 3.5)
    assert len(report.programs) == 1
    assert "3.5" in report.program("<lambda>").hlo


def test_an_untraced_capture_has_the_buffers_of_xlas_dump(tmp_path):
    assert_agrees(*compile_with_dump(fresh(), [square(48)], tmp_path))


def test_lower_has_buffers_also_while_another_profiler_runs(tmp_path):
    alone = jaxinspect.lower(fresh(), square(48))
    with jax.profiler.trace(tmp_path):
        beside = jaxinspect.lower(fresh(), square(48))
    assert alone.notes == beside.notes == []
    assert len(alone.buffers) == len(beside.buffers) > 2
    assert alone.programs[0]["peak_bytes"] == beside.programs[0]["peak_bytes"] > 0


def test_large_constants_are_not_copied_for_the_catalogue(monkeypatch):
    monkeypatch.setattr(catalogue, "CONSTANTS_BYTES", -1)

    def only_of_its_name(x):
        return layer(x)

    report = warm(jax.jit(only_of_its_name), square(40))
    (row,) = report.programs
    assert (row["calls"], report.notes) == (1, [])
    assert row["peak_bytes"] >= 3 * 40 * 40 * 4


@pytest.mark.parametrize("catalogued", [("cpu",), ()], ids=["as a GPU", "as a TPU"])
def test_the_trace_holds_no_hlo(catalogued, monkeypatch):
    monkeypatch.setattr(tracer, "_CATALOGUED", catalogued)
    report = warm(fresh(), square(56))
    assert [(row["calls"], row["peak_bytes"] > 0) for row in report.programs] == [(1, True)]
    assert all(b"Hlo Proto" not in each.data for each in report._subject.recording.traces)
