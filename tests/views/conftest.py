import json
import re
import zlib

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxinspect
from jaxinspect._views.chunks.index import chunk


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


@pytest.fixture
def read():
    """A chunk, decoded as docs/notebooks.md describes it."""

    def decoded(report, name):
        text, _, rest = zlib.decompress(chunk(report._subject, name)).partition(b"\0")
        labels = json.loads(text).get("$files", [])
        value = json.loads(
            re.sub(r'"\\ufdd0(\d+)"', lambda n: json.dumps(labels[int(n[1])]), text.decode())
        )
        value.pop("$files", None)
        for key, dtype, offset, size in value.pop("$arrays", []):
            value[key] = np.frombuffer(rest[offset : offset + size], dtype)
        return value

    return decoded
