"""The memory of a cell as a whole, and the arrays that it leaves."""

import gc
import time

import pytest

from jaxinspect._capture.watchers.time_budget import TimeBudget

MIB = 1 << 20


def report_of(shell, cell):
    shell.run(f"%%lower -o report\n{cell}")
    return shell.user_ns["report"]


def holders(report, size):
    return {row["holder"]: row["new"] for row in report.arrays if row["size_bytes"] == size}


def test_the_peak_of_results_that_are_deleted_before_the_end(shell):
    shell.run("f = jax.jit(lambda i: jnp.full(1 << 20, i, 'float32')); f(0);")
    report = report_of(shell, "kept = [f(i) for i in range(16)]\ndel kept")
    device = report.devices[0]
    assert device["peak_bytes"] - device["start_bytes"] == pytest.approx(64 * MIB, rel=0.07)
    assert device["end_bytes"] == pytest.approx(device["start_bytes"], abs=MIB)
    assert device["estimated"]
    assert report.programs[0]["total_bytes"] < 5 * MIB


def work():
    end = time.thread_time() + 0.05
    while time.thread_time() < end:
        pass


@pytest.mark.parametrize(
    ("spell", "goes_on"),
    [
        pytest.param(work, False, id="our work"),
        pytest.param(lambda: time.sleep(0.05), True, id="a wait"),
        pytest.param(lambda: (gc.collect(), work()), True, id="a collection"),
    ],
)
def test_only_our_own_cost_pauses_the_counting(spell, goes_on):
    budget = TimeBudget(0.02, 0.001)
    with budget:
        spell()
    assert budget.available() == goes_on


def test_variables_and_paths_old_and_new(shell):
    shell.run("params = {'dense': [jnp.ones(1237)]}")
    report = report_of(shell, "state = (params, params['dense'][0] * 2)")
    assert holders(report, 4948) == {"params['dense'][0]": False, "state[1]": True}


def test_an_array_that_only_a_jitted_function_holds(shell):
    shell.run(
        "def make():\n  t = jnp.ones(2_000_000)\n  return jax.jit(lambda i: t[i])\nf = make()"
    )
    (holder,) = holders(report_of(shell, "f(3);"), 8_000_000)
    assert holder.startswith("f (closure)")


def test_an_array_that_was_an_earlier_cells_result(shell):
    number = shell.run("jnp.ones(4321)").execution_count
    assert holders(report_of(shell, "x = 1"), 4321 * 4) == {f"Out[{number}]": False}


def test_a_sharded_array_has_a_row_on_each_device(shell):
    shell.run("from jax.sharding import *\nmesh = Mesh(jax.devices(), 'd')")
    cell = "x = jax.device_put(jnp.ones(4444), NamedSharding(mesh, PartitionSpec('d')))"
    report = report_of(shell, f"{cell}\nx.addressable_shards;")
    rows = [(row["device"], row["size_bytes"]) for row in report.arrays if row["holder"] == "x"]
    assert rows == [(f"cpu:{number}", 4444) for number in range(4)]


def test_out_of_memory_shows_what_was_needed_and_what_was_there(shell):
    shell.run("old = jnp.ones(777_000)\nf = jax.jit(lambda p: jnp.sort(p @ p.T)[:, 0])")
    result = shell.run("%%lower -o report\nf(jnp.ones((8_000_000, 1))).block_until_ready()")
    assert not result.success
    report = shell.user_ns["report"]
    assert report._subject.summary.out_of_memory
    assert max(row["peak_bytes"] for row in report.programs) >= 4 * 8_000_000**2
    assert max(report.buffers, key=lambda row: row["size_bytes"])["line"] == 2
    assert report.devices[0]["peak_bytes"] < 1 << 30
    assert holders(report, 777_000 * 4) == {"old": False}


def test_a_result_that_could_not_be_allocated_is_not_asked_for_its_address(shell):
    report = report_of(shell, "v = jnp.ones(2**23)\nkept = jax.jit(jnp.outer)(v, v)")
    assert report._subject.summary.out_of_memory
    assert report.devices[0]["end_bytes"] < 1 << 30
