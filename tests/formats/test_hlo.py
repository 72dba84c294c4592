"""Our two HLO readers and our printer, against each other and against XLA's parser and printer."""

import jax
import jax.numpy as jnp
import pytest
from jax import lax
from jax.sharding import PartitionSpec as P
from synthetic.nvidia import STEP_HLO
from synthetic.xspace import module_proto

from jaxinspect._analysis.hlo.op_unit import unit_of
from jaxinspect._formats.hlo.from_proto import read_module
from jaxinspect._formats.hlo.from_text import read_text
from jaxinspect._formats.hlo.syntax import read_shape
from jaxinspect._formats.hlo.to_text import module_text, options
from jaxinspect._formats.proto import schema


def control(x):
    y = lax.scan(lambda h, w: (jnp.tanh(h * w), h.sum()), x, x)
    return lax.switch(x.argmax(), [jnp.sin, jnp.cos, jnp.transpose], y[0]), y[1]


def windows(x):
    image = lax.conv(x[None, None], x[None, None, :3, :3], (2, 1), "SAME")
    pool = lambda x: lax.reduce_window(x, -jnp.inf, lax.max, (2, 2), (2, 2), "VALID").sum()  # noqa: E731
    return image, jax.grad(pool)(x), jnp.pad(x[::2, 1:], 2)


def indexing(x):
    order = jnp.argsort(x[0])
    return x[order], x.at[order].add(1.0), jnp.fft.rfft(x), lax.top_k(x, 2), x.astype(jnp.int4)


def libraries(x):
    with jax.named_scope('quotes " and \\ and é'):
        jax.debug.print("{}", x[0, 0])
        return jnp.linalg.eigh(x), jnp.linalg.solve(x, x), jax.random.normal(jax.random.key(0), 3)


def precisions(x):
    product = jnp.dot(x, x, precision="highest")
    return jnp.dot(product, x, precision=lax.DotAlgorithmPreset.F32_F32_F32)


def sharded(x):
    def talk(x):
        return lax.psum(x, "d") + lax.all_gather(x, "d").sum(0) + lax.ppermute(x, "d", [(0, 0)])

    mesh = jax.sharding.Mesh(jax.devices(), "d")
    return jax.shard_map(talk, mesh=mesh, in_specs=P("d"), out_specs=P("d"))(x)


def described(module, *, frames):
    def one(each):
        stack = [(f.file, f.line) for f in each.frame.outwards()] if each.frame else []
        names = [[other.name for other in some] for some in (each.operands, each.called)]
        attributes = {k: v for k, v in each.attributes.items() if v != () and k != "literal"}
        attributes["backend_config"] = sorted(attributes.get("backend_config", ""))  # Keys move.
        origin = each.op_name, stack[:frames]
        return each.opcode, each.shape.text(layout=True), names, attributes, options(each), origin

    found = {each.name: one(each) for each in module.instructions()}
    return found, [each.name for each in module.entry.instructions], module.aliases


def comparable(module, frames=99):
    """XLA's text has options that say nothing about what runs, and spells empty ones."""
    found, *rest = described(module, frames=frames)
    for *_, given, _ in found.values():
        for key in ("operand_layout_constraints", "frontend_attributes"):
            given.pop(key, None)
    return found, rest


@pytest.mark.parametrize("function", [control, windows, indexing, libraries, precisions, sharded])
def test_text_and_proto_give_one_model_and_xla_reads_what_we_print(function):
    compiled = jax.jit(function, donate_argnums=0).lower(jnp.eye(8)).compile()
    proto = compiled.runtime_executable().hlo_modules()[0].as_serialized_hlo_module_proto()
    module = read_module(proto)
    assert comparable(read_text(compiled.as_text())) == comparable(module)
    printed = module_text(module)
    assert comparable(read_text(printed), 1) == comparable(module, 1)
    assert comparable(read_module(module_proto(printed)), 0) == comparable(module, 0)


@pytest.mark.parametrize(
    ("algorithm", "unit"), [("F32_F32_F32", "f32-highest"), ("TF32_TF32_F32", "f32")]
)
def test_the_algorithm_of_a_dot_in_a_proto_decides_its_roof(algorithm, unit):
    product = jax.jit(lambda x: jnp.dot(x, x, precision=lax.DotAlgorithmPreset[algorithm]))
    lowered = product.trace(jnp.eye(8)).lower(lowering_platforms=("cuda",))
    module = read_module(lowered.compiler_ir("hlo").as_serialized_hlo_module_proto())
    (dot,) = (each for each in module.instructions() if each.opcode == "dot")
    assert f"algorithm={options(dot)['algorithm']}" in lowered.as_text("hlo")
    assert unit_of(dot) == unit


def test_a_gpu_module():
    assert comparable(read_text(STEP_HLO), 1) == comparable(read_module(module_proto(STEP_HLO)), 1)


def test_fusions_of_a_large_module_are_read_when_they_are_used(monkeypatch):
    proto = module_proto(STEP_HLO)
    expected = comparable(read_module(proto))
    monkeypatch.setattr("jaxinspect._formats.hlo.from_proto._READ_ALL_BYTES", 0)
    module = read_module(proto)
    fusions = [each for each in module.unfused() if each.opcode == "fusion"]
    assert len(fusions) == 11
    assert all(each.called[0].read for each in fusions)
    assert (comparable(module), module.damage) == (expected, [])


def test_a_fusion_that_turns_out_to_be_damaged_is_left_empty(monkeypatch):
    monkeypatch.setattr("jaxinspect._formats.hlo.from_proto._READ_ALL_BYTES", 0)
    module = read_module(module_proto(STEP_HLO).replace(b"\x12\x04sine", b"\x12\x7fsine"))
    assert [each.opcode for each in module.instructions()].count("unknown") == 1
    assert len(module.damage) == 1
    assert "wrapped_sine" in module.damage[0]


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("f32[]", 4),
        ("(bf16[3,5]{1,0}, token[], (pred[7]))", 37),
        ("s4[9]{0}", 9),
        ("s4[9]{0:E(4)}", 5),
        ("f32[3,5]{1,0:T(8,128)S(1)}", 4096),
        ("bf16[130,3]{0,1:T(8,128)(2,1)}", 4096),
        ("f8e4m3fn[<=6]", 6),
    ],
)
def test_sizes_of_shapes(text, size):
    assert read_shape(text).size_bytes == size


def test_our_schemas_stay_out_of_the_default_pool():
    """So they cannot clash with TensorFlow's or XProf's, nor with themselves on a reload."""
    first, second = (schema.messages({"A": f"x=1:{kind}"})["A"] for kind in ("int", "str"))
    assert (first(x=1).x, second(x="a").x) == (1, "a")
