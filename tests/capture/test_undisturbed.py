"""A capture changes nothing for the user's program, and leaves JAX as it was."""

import gc
import pkgutil
import subprocess
import sys
import threading
import types
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import psutil
import pytest
from running import captured, state_of_jax, warm

import jaxinspect
from jaxinspect._capture.jax_private import frames, lowerings, names

EVERYTHING = {"passes": True, "nans": True, "target": "cuda"}


def step(x):
    return jnp.tanh(x @ x)


@pytest.mark.parametrize("options", [{}, {"trace": False}, EVERYTHING])
def test_results_caches_and_hooks(options):
    traced = []
    f, x = jax.jit(lambda x: traced.append(1) or step(x)), jnp.full((32, 32), 0.01)
    expected, before = f(x), state_of_jax()
    with jaxinspect.capture(**options) as report:
        result = f(x)
    np.testing.assert_array_equal(result, expected)
    assert state_of_jax() == before
    assert [row["compiled_here"] for row in report.programs if row["platform"] == "cpu"] == [False]
    with jax.no_tracing(True):
        f(x)
    assert traced == [1]


@pytest.mark.parametrize("error", [ValueError("mine"), KeyboardInterrupt(), SystemExit(3)])
def test_an_exception_goes_on_unchanged_and_the_report_has_what_ran(error):
    before = state_of_jax()
    with pytest.raises(type(error)) as raised, jaxinspect.capture() as report:
        jax.jit(step)(np.ones((3, 3), np.float32))
        raise error
    assert raised.value is error
    assert (error.__cause__, error.__context__) == (None, None)
    assert [row["calls"] for row in report.programs] == [1]
    assert state_of_jax() == before


def test_debug_nans_still_raises():
    f = jax.jit(lambda x: jnp.log(x))
    f(1.0)
    with pytest.raises(FloatingPointError), jax.debug_nans(True), jaxinspect.capture():
        f(1.0), f(-1.0)


def test_another_profiler_is_named_and_the_rest_is_delivered(tmp_path):
    f, x = jax.jit(step), jnp.ones((8, 8))
    with jax.profiler.trace(tmp_path):
        report = warm(f, x)
    assert "another profiler is running" in report.notes[0]
    assert [(row["name"], row["time_us"]) for row in report.programs] == [("step", None)]
    assert jaxinspect.load(tmp_path).programs[0]["calls"] >= 2


def test_the_code_may_start_a_profiler_of_its_own(tmp_path):
    f, x = jax.jit(step), jnp.ones((8, 8))
    f(x)
    with jaxinspect.capture() as report:
        f(x)
        with jax.profiler.trace(tmp_path):
            f(x).block_until_ready()
    assert "started a profiler of its own" in report.notes[0]
    assert list(tmp_path.rglob("*.xplane.pb"))


@pytest.mark.parametrize(
    "name",
    ["_pjit_lower", "ProfilerSession", "ExecuteReplicated", "_scalar_listeners", "_backends"],
)
def test_a_private_name_that_has_moved_costs_only_its_part(name, monkeypatch):
    f, x = jax.jit(step), jnp.ones((8, 8))
    f(x)
    without = types.SimpleNamespace(
        resolve_name=lambda path: pkgutil.resolve_name(path.replace(name, f"{name}_gone"))
    )
    monkeypatch.setattr(names, "pkgutil", without)
    report = captured(jax.jit(lambda x: f(x) + 1), x)
    assert any("has no jax._src" in note and name in note for note in report.notes)
    assert report.to_dict()["notes"] == report.notes
    assert len(report.programs) == 1


def test_a_renamed_variable_in_one_of_jaxs_frames_gives_a_note(monkeypatch):
    monkeypatch.setattr(frames, "_LOCALS_READ", [("pjit", {"_pjit_lower": "renamed"})])
    frames.check_frames.cache_clear()
    assert any("_pjit_lower()" in note for note in captured(jnp.ones, 3).notes)


def test_a_cache_that_lists_its_entries_in_another_order_gives_a_note(monkeypatch):
    functions = [jax.jit(step), jax.jit(lambda x: x + 1)]
    for each in functions:
        each(jnp.ones((2, 2)))
    backwards = types.SimpleNamespace(get_referents=lambda cache: gc.get_referents(cache)[::-1])
    monkeypatch.setattr(lowerings, "gc", backwards)
    assert any("lowering cache" in note for note in captured(lambda: None).notes)


def test_nested_and_concurrent_captures_are_refused_and_the_first_goes_on():
    f, x, errors = jax.jit(step), jnp.ones((8, 8)), []
    f(x)

    def second():
        try:
            captured(f, x)
        except jaxinspect.Error as error:
            errors.append(str(error))
        f(x).block_until_ready()

    before = state_of_jax()
    with jaxinspect.capture() as report:
        second()
        thread = threading.Thread(target=second)
        thread.start()
        thread.join()
    assert len(errors) == 2
    assert "Another capture is running" in errors[0]
    assert report.programs[0]["calls"] == 2
    assert state_of_jax() == before


def test_an_interrupt_at_any_line_of_ours_leaves_jax_as_it_was():
    f, x = jax.jit(step), jnp.ones((8, 8))
    warm(f, x)
    before, watched = (
        state_of_jax(),
        ("session.py", "observer.py", "recorder.py", "tracer.py", "calls.py", "patches.py"),
    )

    def run(interrupt_at):
        seen = 0

        def tracer(frame, event, _):
            nonlocal seen
            if "jaxinspect" not in frame.f_code.co_filename:
                return None
            if event == "line" and frame.f_code.co_filename.endswith(watched):
                seen += 1
                if seen == interrupt_at:
                    raise KeyboardInterrupt
            return tracer

        sys.settrace(tracer)
        try:
            with jaxinspect.capture():
                f(x)
        except KeyboardInterrupt:
            pass
        finally:
            sys.settrace(None)
        return seen

    for moment in range(1, run(0)):
        run(moment)
        assert state_of_jax() == before, moment
    assert warm(f, x).programs[0]["calls"] == 1


def test_a_report_keeps_no_array_function_or_executable_alive():
    def run():
        table, x = jnp.ones((600, 600)), jnp.ones(600)
        f = jax.jit(lambda x: table @ x)
        with jaxinspect.capture(nans=True) as report:
            y = f(x)
        return report, [weakref.ref(each) for each in (table, x, y, f)]

    client = jax.devices()[0].client
    run()
    gc.collect()
    executables = len(client.live_executables())
    report, references = run()
    report.to_dict()
    gc.collect()
    assert [each() for each in references] == [None] * 4
    assert len(client.live_executables()) <= executables


def test_a_thousand_captures_leak_nothing():
    f, x, process = jax.jit(step), jnp.ones((8, 8)), psutil.Process()
    client = jax.devices()[0].client

    def after(count):
        for _ in range(count):
            assert len(captured(f, x).ops) > 0
        gc.collect()
        counts = threading.active_count(), process.num_fds(), len(client.live_executables())
        return counts, len(gc.get_objects()), process.memory_info().rss

    f(x)
    first, then = after(50), after(1000)
    assert all(now <= before for now, before in zip(then[0], first[0], strict=True))
    assert then[1] - first[1] < 500
    assert then[2] - first[2] < 20 << 20


def test_code_that_first_imports_jax_inside_the_capture_may_configure_it():
    script = """
import os, sys, jaxinspect
with jaxinspect.capture() as empty:
    pass
assert "jax" not in sys.modules and "did not import JAX" in empty.notes[0]
with jaxinspect.capture() as report:
    os.environ["JAX_NUM_CPU_DEVICES"] = "3"
    import jax
    jax.jit(lambda x: x @ x)(jax.numpy.ones((9, 9)))
calls = [row["calls"] for row in report.programs if not row["eager"]]
print(len(jax.devices()), calls, report.notes)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert (done.stdout, done.stderr) == ("3 [1] []\n", "")


@pytest.mark.parametrize("order", ["xprof jaxinspect", "jaxinspect xprof"])
def test_xprof_may_be_imported_before_or_after(order):
    pytest.importorskip("xprof")
    steps = {
        "xprof": "from xprof.convert import raw_to_tool_data",
        "jaxinspect": "import jax, jaxinspect\nwith jaxinspect.capture(): jax.numpy.ones(3)",
    }
    script = "\n".join(map(steps.get, order.split())) + (
        "\nwith jaxinspect.capture() as r: jax.numpy.ones(3) + 1\nprint(r.ops[0]['calls'])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1\n"
