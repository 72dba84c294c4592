"""One definition of "the same layer", and the totals of name scopes."""

from collections import Counter

import jax
import jax.numpy as jnp
import pytest
from views.reading import read, rows_of

import jaxinspect
from jaxinspect._analysis.hlo.layers import Layers

SPELLINGS = {"layer{}": "layer", "stage_{}": "stage", "Dense_{}": "Dense", "blocks/{}": "blocks"}
COPIES, WIDTH = 4, 32


def folded(*scopes):
    paths = [tuple(scope.split("/")) for scope in scopes]
    layers = Layers(paths)
    return {" > ".join(layers.folded(path)) for path in paths}


@pytest.mark.parametrize(
    "spelling", ["up{}", "up_{}", "up.{}", "up-{}", "up {}", "up[{}]", "up/{}", "up_0{}"]
)
def test_a_number_in_any_spelling(spelling):
    assert folded(*(f"net/{spelling.format(at)}/dot" for at in range(12))) == {"net > up ×12 > dot"}


@pytest.mark.parametrize(
    ("scopes", "expected"),
    [
        ("log2 log10", {"log2", "log10"}),
        ("a/up0 b/up1 c/up2", {"a > up0", "b > up1", "c > up2"}),
        ("conv1_1 conv1_2 conv1_3 conv2_1", {"conv1 ×3", "conv2_1"}),
        ("linear linear_1 linear_2", {"linear ×3"}),
        ("blocks blocks/0 blocks/1 blocks/2", {"blocks", "blocks ×3"}),
        ("b0/fc0 b1/fc1 b2/fc2", {"b ×3 > fc ×3"}),
        ("b0/fc0 b0/fc1 b0/fc2 b1/fc0", {"b0 > fc ×3", "b1 > fc0"}),
        ("b/0/0 b/1/1 b/2/2", {"b ×3 > # ×3"}),
    ],
)
def test_which_scopes_are_one_layer(scopes, expected):
    assert folded(*scopes.split()) == expected


@pytest.fixture(scope="module")
def stack():
    @jax.jit
    def model(x, w):
        for spelling in SPELLINGS:
            for at in range(COPIES):
                with jax.named_scope(spelling.format(at)):
                    x = jnp.sort(x @ w)
        with jax.named_scope("loop"):
            return jax.lax.fori_loop(0, 3, lambda _, x: x @ w, x)

    w = jnp.eye(WIDTH)
    with jaxinspect.capture() as report:
        model(w, w).block_until_ready()
    return report


def test_layers_fold_alike_in_the_graph_memory_and_the_flame_graph(stack):
    expected = {f"{layer} ×{COPIES}" for layer in SPELLINGS.values()} | {"loop"}
    copies = {
        tuple(row["group"][0]) for row in rows_of(read(stack, "graph/0")["rows"]) if row["group"]
    }
    layers = Counter(layer or name for name, layer in copies)
    assert {f"{layer} ×{n}".removesuffix(" ×1") for layer, n in layers.items()} == expected
    buffers = rows_of(read(stack, "memory/0")["buffers"])
    assert {row["family"].split("/")[0] for row in buffers if row["family"]} == expected
    scopes = rows_of(read(stack, "scopes")["folded"])
    assert {row["name"] for row in scopes if row["parent"] == 0} == expected


def test_a_scope_has_the_time_and_the_work_of_all_that_is_in_it(stack):
    chunk = read(stack, "scopes")
    apart, together = (
        {row["name"]: row for row in rows_of(chunk[key])} for key in ("apart", "folded")
    )
    ops = list(stack.ops)

    def time_in(scope):
        return pytest.approx(
            sum(op["self_us"] for op in ops if scope in (op["jax_op"] or "")), abs=1e-3
        )

    assert apart["model"]["time_us"] == time_in("")
    assert apart["blocks/2"]["time_us"] == time_in("/blocks/2/")
    assert together["layer ×4"]["time_us"] == time_in("/layer")
    product = 2 * WIDTH**3
    assert together["Dense ×4"]["flops"] == pytest.approx(COPIES * product, rel=0.1)
    assert apart["loop"]["flops"] == pytest.approx(product, rel=0.01)


def test_a_scope_that_never_ran_has_no_time():
    report = jaxinspect.lower(jax.named_scope("square")(lambda x: x @ x), jnp.eye(WIDTH))
    scopes = rows_of(read(report, "scopes")["apart"])
    assert [(row["time_us"], row["flops"]) for row in scopes] == [(None, 2 * WIDTH**3)] * 2
