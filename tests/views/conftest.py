import jax
import jax.numpy as jnp
import pytest

import jaxinspect


@jax.jit
def step(x):
    y = x @ x
    return jnp.sort(y)


@pytest.fixture(scope="session")
def report():
    x = jnp.ones((200, 200))
    with jaxinspect.capture() as report:
        step(x).block_until_ready()
        step(x).block_until_ready()
    return report
