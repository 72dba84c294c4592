"""The groups of the graph, and its critical path."""

import itertools
import random

import jax
import jax.numpy as jnp
import pytest
from views.reading import read, rows_of

import jaxinspect
from jaxinspect._analysis.hlo.critical_path import critical_path

SQUARE = jax.ShapeDtypeStruct((16, 16), jnp.float32)


def groups_of_readers(function, *arguments):
    """For each argument, the groups of the matrix products that read it."""
    rows = rows_of(read(jaxinspect.lower(function, *arguments), "unoptimized/0")["rows"])
    found = {}
    for at, row in enumerate(rows):
        for operand in (rows[at - back] for back in row["operands"]):
            if row["opcode"] == "dot" and operand["kind"] == "argument":
                found.setdefault(operand["title"], set()).add("/".join(n for n, _ in row["group"]))
    return found


def test_each_turn_of_a_loop_reads_its_own_weight():
    def model(x, weights):
        x = jnp.exp(x)
        for w in weights:
            x = x @ w
            x = jnp.tanh(x)
        return x.sum()

    assert groups_of_readers(model, SQUARE, [SQUARE] * 5) == {
        f"weights[{turn}]": {f"iteration {turn}"} for turn in range(5)
    }


def test_the_backward_pass_numbers_its_layers_like_the_forward_pass():
    def layer(x, w):
        x = x @ w
        return jnp.tanh(x)

    def loss(x, weights):
        for w in weights:
            x = layer(x, w)
        return x.sum()

    found = groups_of_readers(jax.grad(loss), SQUARE, [SQUARE] * 4)
    for turn in range(1, 4):
        assert found[f"weights[{turn}]"] == {
            f"forward/iteration {turn}",
            f"backward/iteration {turn}",
        }


def test_two_loops_in_a_row_are_counted_apart():
    def encode(x, weights):
        for w in weights:
            x = x @ w
            x = jnp.tanh(x)
        return x

    def decode(x, weights):
        for w in weights:
            x = x @ w
            x = jnp.sin(x)
        return x

    def model(x, down, up):
        x = encode(x, down)
        return decode(x, up)

    found = groups_of_readers(model, SQUARE, [SQUARE] * 4, [SQUARE] * 4)
    for turn in range(4):
        assert found[f"down[{turn}]"] == {f"encode {turn}"}
        assert found[f"up[{turn}]"] == {f"decode {turn}"}


def test_copies_side_by_side_are_no_loop_turns():
    def model(x, weights):
        return [x @ w for w in weights]

    assert groups_of_readers(model, SQUARE, [SQUARE] * 5)["x"] == {""}


def load_text(tmp_path, text):
    (tmp_path / "module.hlo").write_text(f"HloModule module\n\n{text}")
    return jaxinspect.load(tmp_path / "module.hlo")._subject.programs[0].static


@pytest.mark.parametrize("seed", range(20))
def test_the_critical_path_is_the_longest_of_all_chains(tmp_path, seed):
    chance = random.Random(seed)
    operands = {f"op{at}": [f"op{chance.randrange(at)}" for _ in "ab"] for at in range(1, 10)}
    times_us = {op: chance.randint(1, 100) for op in operands}
    lines = "\n".join(f"  {op} = f32[] add({a}, {b})" for op, (a, b) in operands.items())
    static = load_text(tmp_path, f"ENTRY main {{\n  op0 = f32[] parameter(0)\n{lines}\n}}")

    def is_chain(ops):
        return all(earlier in operands[later] for earlier, later in itertools.pairwise(ops))

    subsets = (ops for size in range(10) for ops in itertools.combinations(operands, size))
    longest_us = max(sum(map(times_us.get, ops)) for ops in subsets if is_chain(ops))
    path = critical_path(static, times_us)
    names = [op.name for op in path.ops]
    assert is_chain(names)
    assert path.time_us == sum(map(times_us.get, names)) == longest_us


def test_the_critical_path_follows_tuples_and_control_edges_and_enters_calls(tmp_path):
    static = load_text(
        tmp_path,
        """inner {
  given = f32[] parameter(0)
  quick = f32[] sine(given)
  slow = f32[] cosine(given)
  ROOT sum = f32[] add(quick, slow)
}

ENTRY main {
  x = f32[] parameter(0)
  unread = f32[] exponential(x)
  read = f32[] negate(x)
  pair = (f32[], f32[]) tuple(unread, read)
  second = f32[] get-tuple-element(pair), index=1
  called = f32[] call(second), to_apply=inner
  ROOT last = f32[] tanh(x), control-predecessors={called}
}""",
    )
    times_us = {"unread": 9, "read": 1, "called": 8, "last": 2, "quick": 1, "slow": 6, "sum": 1}
    path = critical_path(static, times_us)
    assert [op.name for op in path.ops] == ["read", "called", "last"]
    assert [op.name for op in path.nested] == ["slow", "sum"]
    assert path.time_us == 11
