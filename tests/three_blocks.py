"""One model in each library: three blocks in a list, of which the second is 8 times as wide.

Each function returns a training step, its arguments, and the path of each block.
"""

import jax
import jax.numpy as jnp
import optax
import pytest

BATCH, WIDTH = 128, 64
HIDDEN = (128, 1024, 128)
X = jnp.ones((BATCH, WIDTH))


def library(name):
    """The newest Flax does not import under every JAX."""
    return pytest.importorskip(name, exc_type=ImportError)


def flops_by_hand(block):
    """Two products, each with two more for its gradients."""
    return 3 * 2 * 2 * BATCH * WIDTH * HIDDEN[block]


def parameter_bytes(block):
    return 4 * (2 * WIDTH * HIDDEN[block] + HIDDEN[block] + WIDTH)


def nnx_model(remat=False):
    nnx = library("flax.nnx")

    class Block(nnx.Module):
        def __init__(self, hidden, rngs):
            self.up = nnx.Linear(WIDTH, hidden, rngs=rngs)
            self.down = nnx.Linear(hidden, WIDTH, rngs=rngs)

        def __call__(self, x):
            return x + self.down(jax.nn.gelu(self.up(x)))

    class Model(nnx.Module):
        def __init__(self, rngs):
            self.first = nnx.Linear(WIDTH, WIDTH, rngs=rngs)
            self.blocks = getattr(nnx, "List", list)([Block(each, rngs) for each in HIDDEN])

        def __call__(self, x):
            x = self.first(x)
            for block in self.blocks:
                x = nnx.remat(lambda block, x: block(x))(block, x) if remat else block(x)
            return x

    return Model(nnx.Rngs(0))


def nnx_step(remat=False):
    nnx, model = library("flax.nnx"), nnx_model(remat)

    @nnx.jit
    def step(model, optimizer, x):
        loss, gradients = nnx.value_and_grad(lambda model: (model(x) ** 2).mean())(model)
        optimizer.update(model, gradients)
        return loss

    optimizer = nnx.Optimizer(model, optax.adam(1e-3), wrt=nnx.Param)
    return step, (model, optimizer, X), "blocks/{}"


def nnx_remat():
    return nnx_step(remat=True)


def nnx_split():
    """The graph is closed over, so only the state's paths reach JAX."""
    nnx = library("flax.nnx")
    graph, state = nnx.split(nnx_model())

    def loss(state, x):
        return (nnx.merge(graph, state)(x) ** 2).mean()

    return _descent(loss, state, "blocks/{}")


def equinox_model():
    eqx = library("equinox")

    class Block(eqx.Module):
        up: eqx.nn.Linear
        down: eqx.nn.Linear

        def __call__(self, x):
            return x + self.down(jax.nn.gelu(self.up(x)))

    class Model(eqx.Module):
        first: eqx.nn.Linear
        blocks: list

        def __call__(self, x):
            x = self.first(x)
            for block in self.blocks:
                x = block(x)
            return x

    def linear(*sizes):
        return eqx.nn.Linear(*sizes, key=jax.random.key(0))

    blocks = [Block(linear(WIDTH, each), linear(each, WIDTH)) for each in HIDDEN]
    return Model(linear(WIDTH, WIDTH), blocks)


def equinox_step():
    eqx, model, adam = library("equinox"), equinox_model(), optax.adam(1e-3)

    @eqx.filter_jit
    def step(model, state, x):
        gradients = eqx.filter_grad(lambda model: (jax.vmap(model)(x) ** 2).mean())(model)
        updates, state = adam.update(gradients, state)
        return eqx.apply_updates(model, updates), state

    return step, (model, adam.init(model), X), "blocks/{}"


def linen_step():
    nn = library("flax.linen")

    class Block(nn.Module):
        hidden: int

        @nn.compact
        def __call__(self, x):
            up = nn.Dense(self.hidden, name="up")(x)
            return x + nn.Dense(WIDTH, name="down")(jax.nn.gelu(up))

    class Model(nn.Module):
        @nn.compact
        def __call__(self, x):
            x = nn.Dense(WIDTH, name="first")(x)
            for hidden in HIDDEN:
                x = Block(hidden)(x)
            return x

    params = jax.jit(Model().init)(jax.random.key(0), X)
    return _descent(lambda p, x: (Model().apply(p, x) ** 2).mean(), params, "Model/Block_{}")


def haiku_step():
    hk = library("haiku")

    class Block(hk.Module):
        def __call__(self, x, hidden):
            up = hk.Linear(hidden, name="up")(x)
            return x + hk.Linear(WIDTH, name="down")(jax.nn.gelu(up))

    @hk.without_apply_rng
    @hk.transform
    def loss(x):
        x = hk.Linear(WIDTH, name="first")(x)
        for number, hidden in enumerate(HIDDEN):
            x = Block(name=f"block{number}")(x, hidden)
        return (x**2).mean()

    return _descent(loss.apply, jax.jit(loss.init)(jax.random.key(0), X), "block{}")


def _weights():
    def linear(*shape):
        return {"w": jnp.full(shape, 0.01), "b": jnp.zeros(shape[1])}

    blocks = [{"up": linear(WIDTH, each), "down": linear(each, WIDTH)} for each in HIDDEN]
    return {"first": linear(WIDTH, WIDTH), "blocks": blocks}


def dense(p, x):
    return x @ p["w"] + p["b"]


def block(p, x):
    return x + dense(p["down"], jax.nn.gelu(dense(p["up"], x)))


def plain_step(wrap=lambda f: f):
    wrapped = wrap(block)

    def loss(params, x):
        x = dense(params["first"], x)
        for p in params["blocks"]:
            x = wrapped(p, x)
        return (x**2).mean()

    return _descent(loss, _weights(), "blocks/{}")


def plain_checkpoint():
    return plain_step(jax.checkpoint)


def plain_inner_jit():
    return plain_step(jax.jit)


def scopes_step():
    def loss(params, x):
        x = dense(params["first"], x)
        for number, p in enumerate(params["blocks"]):
            with jax.named_scope(f"layer{number}"):
                with jax.named_scope("up"):
                    up = dense(p["up"], x)
                hidden = jax.nn.gelu(up)
                with jax.named_scope("down"):
                    down = dense(p["down"], hidden)
                x = x + down
        return (x**2).mean()

    return _descent(loss, _weights(), "layer{}")


def _descent(loss, params, path):
    adam = optax.adam(1e-3)

    @jax.jit
    def step(params, state, x):
        updates, state = adam.update(jax.grad(loss)(params, x), state)
        return optax.apply_updates(params, updates), state

    return step, (params, adam.init(params), X), path


STEPS = [
    nnx_step,
    nnx_remat,
    nnx_split,
    equinox_step,
    linen_step,
    haiku_step,
    plain_step,
    plain_checkpoint,
    plain_inner_jit,
    scopes_step,
]
