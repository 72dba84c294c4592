"""Verdicts beside a real H100's memory, and for programs that the compiler alone cannot judge."""

import jax
import jax.numpy as jnp
import pytest
from jax.sharding import AbstractMesh, AxisType, NamedSharding, PartitionSpec
from lines import line_of

import jaxinspect
from jaxinspect._capture.target import install

pytestmark = [
    pytest.mark.target,
    pytest.mark.skipif(
        not install.folder("cuda").is_dir(), reason="needs: jaxinspect install cuda"
    ),
]

Array = jax.ShapeDtypeStruct
HEADS = Array((8, 4096, 16, 128), "bfloat16")
MESH, BATCH = AbstractMesh((8,), ("d",), axis_types=(AxisType.Auto,)), PartitionSpec("d")


def headline(report):
    return " ".join(repr(report).partition("\n\n")[0].split())


def cross_entropy(x, weights, labels):
    logits = x @ weights
    chosen = jax.nn.one_hot(labels, weights.shape[1], dtype=x.dtype) * jax.nn.log_softmax(logits)
    return -chosen.sum(-1).mean(), jax.nn.logsumexp(logits, axis=-1)


# The real figures are from openxla/tokamax; benchmarks/verdicts.py scores all of them.
@pytest.mark.parametrize(("dtype", "real_bytes"), [("float32", 7163e6), ("bfloat16", 2592e6)])
def test_mixed_precision_needs_what_cublas_needs(dtype, real_bytes):
    x, weights = Array((1024, 3840), dtype), Array((3840, 262144), "bfloat16")
    report = jaxinspect.lower(cross_entropy, x, weights, Array((1024,), "int32"), target="h100")
    assert report.programs[0]["total_bytes"] == pytest.approx(real_bytes, rel=0.02)
    converted = [row for row in report.buffers if row["size_bytes"] == 3840 * 262144 * 4]
    assert len(converted) == ("cuBLAS" in report.notes[0]) == (dtype == "float32")


def test_a_convolution_beside_a_mixed_product():
    def loss(kernel, images, weights):
        features = jax.lax.conv(images, kernel, (1, 1), "SAME").reshape(len(images), -1)
        return jax.nn.logsumexp(features @ weights, axis=-1).sum()

    kernel, images = Array((16, 8, 3, 3), "float32"), Array((1024, 8, 16, 16), "float32")
    weights = Array((4096, 65536), "bfloat16")
    report = jaxinspect.lower(jax.grad(loss), kernel, images, weights, target="h100")
    assert report.programs[0]["temp_bytes"] >= weights.size * 4


def test_the_users_own_choice_of_triton_stands():
    jitted = jax.jit(jnp.matmul, compiler_options={"xla_gpu_enable_triton_gemm": True})
    x, weights = Array((1024, 4096), "float32"), Array((4096, 4096), "bfloat16")
    assert jaxinspect.lower(jitted, x, weights, target="h100").programs[0]["temp_bytes"] < 1 << 20


def test_attention_stays_with_triton():
    def attention(q, k, v):
        how = {"precision": "BF16_BF16_F32", "preferred_element_type": "float32"}
        weights = jax.nn.softmax(jnp.einsum("bqhd,bkhd->bhqk", q, k, **how) / 8)
        return jnp.einsum("bhqk,bkhd->bqhd", weights, v, **how).astype(q.dtype)

    q = Array((8, 2048, 32, 64), "bfloat16")
    report = jaxinspect.lower(attention, q, q, q, target="h100")
    assert report.programs[0]["total_bytes"] == pytest.approx(8858e6, rel=0.02)


def fused(q, k, v):
    return jax.nn.dot_product_attention(q, k, v, is_causal=True, implementation="cudnn")


def test_cudnn_attention_and_its_gradient():
    gradient = jax.grad(lambda q, k, v: fused(q, k, v).astype("float32").sum())
    report = jaxinspect.lower(gradient, HEADS, HEADS, HEADS, target="h100")
    assert {row["library"] for row in report.custom_calls} == {"cuDNN"}
    assert report.programs[0]["total_bytes"] < 8 * 16 * 4096 * 4096  # It holds no logits.
    assert ": fits" in headline(report)
    assert "leaves out cuDNN's workspaces" in report.notes[0]
    with pytest.raises(RuntimeError, match="cuDNN is not detected"):
        jax.eval_shape(fused, HEADS, HEADS, HEADS)


def test_cudnn_attention_is_checked_against_the_target():
    wide = Array((8, 4096, 16, 256), "bfloat16")
    with pytest.raises(NotImplementedError, match="head dim must be <= 128"):
        jaxinspect.lower(fused, wide, wide, wide, target="a100-40gb")
    report = jaxinspect.lower(fused, HEADS, HEADS, HEADS, target="t4")
    assert "was not lowered" in headline(report)
    assert "needs an Ampere GPU" in report.notes[0]


@pytest.mark.parametrize("abstract", [True, False])
def test_sharded_cudnn_attention_says_what_to_do(abstract):
    mesh = MESH if abstract else jax.sharding.Mesh(jax.devices(), "d")
    q = Array(HEADS.shape, HEADS.dtype, sharding=NamedSharding(mesh, BATCH))
    report = jaxinspect.lower(fused, q, q, q, target="h100")
    assert "inside jax.shard_map" in report.notes[0]
    advised = jax.shard_map(fused, mesh=mesh, in_specs=BATCH, out_specs=BATCH)
    report = jaxinspect.lower(advised, q, q, q, target="h100")
    assert report.programs[0]["argument_bytes"] == 3 * HEADS.size * 2 // mesh.size
    assert ": fits" in headline(report)


def ranks(x):
    pairs = x[:, None] * x[None, :]
    return jnp.sort(pairs, axis=0).sum()


def test_a_program_that_crashes_the_compiler_leads_and_the_next_still_compiles():
    large, small = jax.jit(ranks), jax.jit(cross_entropy)
    with jaxinspect.capture(target="h100") as report:
        large.lower(Array((1 << 21,), "float32")).compile()
        small.lower(
            Array((8, 8), "float32"), Array((8, 8), "float32"), Array((8,), "int32")
        ).compile()
    assert headline(report) == (
        "ranks on h100 did not compile: its f32[2097152,2097152] at "
        f"test_verdicts.py:{line_of(ranks, 'pairs =')} takes 16.0 TiB, and the device has 79.1 GiB"
    )
    verdicts = {row["name"]: row["verdict"] for row in report.programs if row["target"]}
    assert ": fits" in verdicts["cross_entropy"]


def test_a_program_that_is_not_lowered_leads():
    mesh = jax.sharding.Mesh(jax.devices(), "d")
    spread = jax.device_put(jnp.ones(8), NamedSharding(mesh, BATCH))
    whole = jnp.ones(1024)
    with jaxinspect.capture(target="h100:2") as report:
        jax.jit(ranks)(spread)
        jax.jit(lambda x: x * 2)(whole)
    assert headline(report) == "ranks on h100:2 was not lowered: the notes say why"
    assert any("sharded over 4 devices" in note for note in report.notes)
