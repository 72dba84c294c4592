"""Which programs a capture lists, and what it knows about each."""

import gc

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import checkify, io_callback
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from lines import line_of
from running import by_the_clock, captured, eventually, row_of, warm

import jaxinspect


def model(params, x):
    hidden = x @ params["dense"]["kernel"]
    return jnp.tanh(hidden)


def arguments(rows=8):
    return {"dense": {"kernel": jnp.ones((16, 16))}, "unused": jnp.ones(3)}, jnp.ones((rows, 16))


@pytest.mark.parametrize("trace", [True, False])
@pytest.mark.parametrize("how", ["here", "earlier", "ahead of time"])
def test_every_stage_is_there_however_it_was_compiled(how, trace):
    jitted, args = jax.jit(lambda params, x: model(params, x)), arguments()
    f = jitted.lower(*args).compile() if how == "ahead of time" else jitted
    report = (captured if how == "here" else warm)(f, *args, trace=trace)
    (row,) = report.programs
    assert (row["compiled_here"], row["calls"]) == (how == "here", 1 if trace else None)
    assert (row["platform"], row["devices"], row["eager"]) == ("cpu", 1, False)
    program = report.program(row["program"])
    assert "dot_general" in program.jaxpr
    assert "stablehlo.tanh" in program.stablehlo
    assert "is_scheduled=true" in program.hlo
    assert {op["line"] for op in report.ops} <= {line_of(model, "@"), line_of(model, "tanh")}
    assert len(report.compiles) == (how == "here")
    assert report.notes == []
    assert all((op["time_us"] is not None) == trace for op in report.ops)


@pytest.mark.parametrize("trace", [True, False])
def test_only_the_variant_that_ran_is_listed(trace):
    f = jax.jit(model)
    f(*arguments(4))
    report = warm(f, *arguments(5), trace=trace)
    assert [row["signature"] for row in report.programs] == ["(f32[16,16], f32[3], f32[5,16])"]


def test_repeated_names_are_numbered_in_order_of_first_use():
    f, small, large = jax.jit(model), arguments(2), arguments(300)
    f(*large), f(*small)
    with jaxinspect.capture() as report:
        f(*small), f(*large), f(*large)
    assert {row["program"]: row["calls"] for row in report.programs} == {"model#1": 1, "model#2": 2}
    assert "f32[2,16]" in report.program("model#1").hlo
    with pytest.raises(jaxinspect.Error, match="model#2"):
        report.program("model")
    with pytest.raises(jaxinspect.Error, match=r"No program is named 'modle'.*model#"):
        report.program("modle")


def test_a_function_that_is_gone_before_the_end():
    x = jnp.ones((64, 64))
    with jaxinspect.capture() as report:
        jax.jit(lambda x: x @ x + 5)(x)
        gc.collect()
    (row,) = report.programs
    assert row["calls"] == 1
    assert "dot_general" in report.program("<lambda>").jaxpr


def test_work_whose_result_is_dropped_is_waited_for():
    f, x = jax.jit(lambda x: jnp.tanh(x @ x) @ x), jnp.ones((700, 700))
    f(x).block_until_ready()
    with jaxinspect.capture() as report:
        for _ in range(3):
            f(x)
    assert [row["calls"] for row in report.programs] == [3]
    assert {row["calls"] for row in report.ops} == {3}


def test_eager_ops_keep_their_rows_and_get_their_callers_lines():
    def f(small, large):
        a = small @ small
        b = large @ large
        return a, b

    x = jnp.ones((400, 400))
    x @ x  # Its executable now names this line.
    report = warm(f, jnp.ones((4, 4)), x)
    assert [row["eager"] for row in report.programs] == [True, True]
    assert report.ops[0]["line"] == report.lines[0]["line"] == line_of(f, "b =")


@pytest.mark.parametrize("wrap", [jax.pmap, checkify.checkify])
def test_what_jax_wraps_is_the_users_program_with_its_lines(wrap):
    def f(x):
        return jnp.sort(x @ x)

    wrapped = wrap(f) if wrap is jax.pmap else jax.jit(wrap(f))
    report = warm(wrapped, np.ones((4, 64, 64), np.float32))
    (row,) = (row for row in report.programs if not row["eager"])
    assert row["name"] == "f" or wrap is not jax.pmap
    assert {op["line"] for op in report.ops if op["program"] == row["program"]} == {
        line_of(f, "sort")
    }


def test_a_jax_function_under_the_users_jit_is_not_eager():
    assert warm(jax.jit(jnp.linalg.eigh), jnp.eye(8)).programs[0]["eager"] is False
    assert warm(jnp.linalg.eigh, jnp.eye(8)).programs[0]["eager"] is True


def test_what_lowering_decided():
    table = np.arange(64.0, dtype=np.float32)

    def step(params, x):
        jax.debug.print("{}", x[0, 0], ordered=True)
        return {"dense": {"kernel": params["dense"]["kernel"] + (x.sum(1) * table).sum()}}

    sharding = NamedSharding(Mesh(np.array(jax.devices()[:1]), "d"), PartitionSpec("d"))
    params, x = arguments(64)
    report = captured(jax.jit(step, donate_argnums=0), params, jax.device_put(x, sharding))
    rows = {row["path"]: row for row in report.arguments}
    kernel = rows["params['dense']['kernel']"]
    assert (kernel["donated"], kernel["aliased_to"]) == (True, "result['dense']['kernel']")
    assert rows["params['unused']"]["used"] is False
    assert rows["x"]["sharding"] == "P('d') on mesh(d=1)"
    code = report._subject.programs[0].code
    assert [(each.shape, each.line) for each in code.constants] == [
        ("f32[64]", line_of(step, "* table"))
    ]
    assert "(ordered)" in code.effects[0]


def test_callbacks_of_each_kind():
    def doubled(x):
        return np.concatenate([x, x])

    def nothing(i):
        pass

    def logged(x):
        return np.int32(1)

    def f(x):
        y = jax.pure_callback(doubled, jax.ShapeDtypeStruct((20,), "float32"), x)
        n = io_callback(logged, jax.ShapeDtypeStruct((), "int32"), y, ordered=True)
        jax.debug.print("{}", n)
        lax.fori_loop(0, 3, lambda i, _: jax.debug.callback(nothing, i), None)
        return y

    report = warm(jax.jit(f), jnp.ones(10))
    columns = ("function", "ordered", "calls", "to_host_bytes", "from_host_bytes", "line")
    assert {row["kind"]: tuple(map(row.get, columns)) for row in report.callbacks} == {
        "pure": ("doubled", False, 1, 40, 80, line_of(f, "pure_")),
        "io": ("logged", True, 1, 80, 4, line_of(f, "io_")),
        "debug_print": ("jax.debug.print", False, 1, 4, 0, line_of(f, "debug.print")),
        "debug_callback": ("nothing", False, 3, 4, 0, line_of(f, "nothing")),
    }


def test_a_callback_that_grad_moves_out_of_the_loop_counts_what_happened():
    seen = []

    def loss(x):
        def body(x, _):
            jax.debug.callback(lambda: seen.append(1))
            return jnp.sin(x), None

        return lax.scan(body, x, length=7)[0]

    f = jax.jit(jax.grad(loss))
    f(1.0)
    jax.effects_barrier()
    seen.clear()
    assert [row["calls"] for row in captured(f, 1.0).callbacks] == [len(seen)]


def test_scopes_in_a_scan_body():
    def f(x):
        def body(x, _):
            with jax.named_scope("product"):
                y = x @ x
            with jax.named_scope("squash"):
                return jnp.tanh(y), None

        return lax.scan(body, x, length=8)[0]

    def check():
        report = warm(jax.jit(f), jnp.ones((512, 512)))
        product, squash = (
            [row for row in report.ops if scope in (row["jax_op"] or "")]
            for scope in ("product", "squash")
        )
        assert {row["calls"] for row in product} == {row["calls"] for row in squash} == {8}
        with by_the_clock():
            assert product[0]["time_us"] > 0.5 * report.programs[0]["time_us"]

    eventually(check)


def test_a_fusions_time_is_shared_among_its_lines_as_an_estimate():
    def f(x):
        a = jnp.sin(x)
        b = jnp.exp(x)
        return a + b

    report = warm(jax.jit(f), jnp.ones(1_000_000))
    (op,) = report.ops
    lines = [row for row in report.lines if row["time_us"]]
    assert {row["line"] for row in lines} == {line_of(f, text) for text in ("sin", "exp", "a + b")}
    assert all(row["estimated"] for row in lines)
    assert sum(row["time_us"] for row in lines) == pytest.approx(op["self_us"])


def test_lower_runs_nothing_and_keeps_the_options_of_jit():
    seen = []

    def f(x, times):
        jax.debug.callback(seen.append, x)
        return x * times

    report = jaxinspect.lower(
        jax.jit(f, static_argnames="times", donate_argnums=0), jnp.ones(4), times=3
    )
    row = row_of(report, "f")
    assert (seen, row["calls"], row["time_us"], row["alias_bytes"]) == ([], None, None, 16)
    assert [each["calls"] for each in report.callbacks] == [None]
    with pytest.raises(jaxinspect.Error, match=r"lower\(f, x\)"):
        jaxinspect.lower(jnp.ones(3))


def test_depends_on_through_a_long_chain_and_a_loop():
    def f(x, y):
        first, other = jnp.sort(x), y @ y
        return lax.fori_loop(0, 4, lambda _, v: jnp.sort(v @ v), first), other

    report = jaxinspect.lower(f, jnp.ones((32, 32)), jnp.ones((8, 8)))
    program = report.program("f")

    def op(line, opcode):
        return next(
            r["op"] for r in report.ops if (r["line"], r["opcode"]) == (line_of(f, line), opcode)
        )

    first, inner = op("first, other", "sort"), op("fori_loop", "sort")
    unrelated = next(row["op"] for row in report.ops if row["shape"] == "f32[8,8]")
    assert program.depends_on(inner, first)
    assert not program.depends_on(first, inner)
    assert not program.depends_on(inner, unrelated)
    with pytest.raises(jaxinspect.Error, match=r"no op named 'sort.99'"):
        program.depends_on("sort.99", first)
