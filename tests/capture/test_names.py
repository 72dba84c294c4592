"""Arguments go by the names that their owner knows, and `lower()` takes each library's objects."""

import jax
import jax.numpy as jnp
import pytest
import three_blocks
from three_blocks import X, flops_by_hand, library

import jaxinspect


def nnx_parts():
    return library("flax.nnx").jit, three_blocks.nnx_model(), "model.blocks[1].up.kernel"


def equinox_parts():
    return library("equinox").filter_jit, three_blocks.equinox_model(), "model.blocks[1].up.weight"


both_libraries = pytest.mark.parametrize("parts", [nnx_parts, equinox_parts])


def forward(model, x):
    return jax.vmap(lambda row: model(row))(x)


def flops_of(report, path):
    return next(row["flops"] for row in report.modules if row["path"] == path)


@both_libraries
@pytest.mark.parametrize("jitted", [True, False])
def test_lower_takes_a_model_and_its_library_s_jit(parts, jitted):
    jit, model, weight = parts()
    report = jaxinspect.lower(jit(forward) if jitted else forward, model, X)
    assert [row["name"] for row in report.programs] == ["forward"]
    assert weight in [row["path"] for row in report.arguments]
    assert {row["module"] for row in report.buffers if row["path"] == weight} == {"blocks/1/up"}
    assert flops_of(report, "blocks/1") == pytest.approx(flops_by_hand(1) / 3, rel=0.1)


@both_libraries
def test_lower_takes_a_model_as_the_function(parts):
    _, model, weight = parts()
    assert weight in [row["path"] for row in jaxinspect.lower(model, X[0]).arguments]


def test_lower_takes_an_abstract_nnx_model():
    model = library("flax.nnx").eval_shape(three_blocks.nnx_model)
    report = jaxinspect.lower(forward, model, jax.ShapeDtypeStruct(X.shape, X.dtype))
    assert flops_of(report, "blocks/1") == pytest.approx(flops_by_hand(1) / 3, rel=0.1)


def test_lower_takes_an_abstract_equinox_model():
    eqx = library("equinox")
    model = eqx.filter_eval_shape(three_blocks.equinox_model)
    report = jaxinspect.lower(
        eqx.filter_jit(forward), model, jax.ShapeDtypeStruct(X.shape, X.dtype)
    )
    assert flops_of(report, "blocks/1") == pytest.approx(flops_by_hand(1) / 3, rel=0.1)


def test_a_recompile_names_the_weight_that_changed():
    nnx = library("flax.nnx")
    step, model = nnx.jit(lambda model, x: model(x)), three_blocks.nnx_model()
    with jaxinspect.capture() as report:
        step(model, X)
        model.blocks[1].up.kernel = nnx.Param(model.blocks[1].up.kernel[...].astype(jnp.bfloat16))
        step(model, X)
    assert any("model.blocks[1].up.kernel" in (row["reason"] or "") for row in report.compiles)


def test_a_nan_in_a_weight_is_named():
    eqx, model = library("equinox"), three_blocks.equinox_model()
    model = eqx.tree_at(lambda m: m.blocks[1].up.weight, model, replace_fn=lambda w: w * jnp.nan)
    with jaxinspect.capture(nans=True) as report:
        eqx.filter_jit(forward)(model, X)
    assert "model.blocks[1].up.weight" in str(report)
