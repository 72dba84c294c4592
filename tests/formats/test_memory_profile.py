"""JAX's `memory.prof`, written by JAX itself."""

import gzip
import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxinspect
from jaxinspect._formats.memory_profile import _device

MIB = 2**20


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    """The file, and the line of the first arrays."""
    path, line = tmp_path_factory.mktemp("memory") / "memory.prof", inspect.currentframe().f_lineno
    weights = [jnp.ones((256, 1024)) for _ in range(3)]
    other = jax.device_put(np.ones((2048, 1024), np.float32), jax.devices()[1])
    jax.block_until_ready([weights, other])
    jax.profiler.save_device_memory_profile(path)
    return path, line + 1


def test_each_line_has_the_arrays_that_it_made(profile, tmp_path):
    path, line = profile
    report = jaxinspect.load(path)
    own = [row for row in report.arrays if __file__ in (row["holder"] or "")]
    assert [(row["holder"], row["size_bytes"], row["device"]) for row in own] == [
        (f"made at {__file__}:{line + 1}", 8 * MIB, "cpu:1"),
        *[(f"made at {__file__}:{line}", MIB, "cpu:0")] * 3,
    ]
    assert {row["peak_bytes"] for row in report.devices} == {None}
    lines = {row["line"]: row["peak_bytes"] for row in report.lines if row["file"] == __file__}
    assert lines == {line: 3 * MIB, line + 1: 8 * MIB}
    assert sum(row["end_bytes"] for row in report.devices) == sum(
        row["size_bytes"] for row in report.arrays
    )
    assert f"test_memory_profile.py:{line + 1}" in str(report)
    assert " arrays on " in str(report).splitlines()[0]
    report.save(tmp_path / "saved")
    assert jaxinspect.load(tmp_path / "saved").to_dict() == report.to_dict()
    assert jaxinspect.load(path.parent).to_dict() == report.to_dict()


def test_half_a_profile_and_two_profiles(profile, tmp_path):
    data = gzip.decompress(profile[0].read_bytes())
    (tmp_path / "half").write_bytes(data[: len(data) // 2])
    with pytest.raises(jaxinspect.Error, match="memory profile cannot be decoded"):
        jaxinspect.load(tmp_path / "half")
    (tmp_path / "again").write_bytes(data)
    with pytest.raises(jaxinspect.Error, match="counted twice"):
        jaxinspect.load(profile[0], tmp_path / "again")


def test_devices_are_named_as_in_a_trace():
    names = ["cuda:3", "TFRT_CPU_0", "TPU_2(process=0,(0,1,0,0))"]
    assert list(map(_device, names)) == ["gpu:3", "cpu:0", "tpu:2"]
