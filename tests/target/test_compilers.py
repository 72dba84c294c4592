"""XLA's GPU and TPU compilers, without the devices. `jaxinspect install` provides them."""

import os
import shutil
import subprocess
import sys

import jax
import jax.numpy as jnp
import pytest
from jax.sharding import AbstractMesh, AxisType, NamedSharding, PartitionSpec
from lines import line_of
from running import findings, warm
from xla_dumps import read_account

import jaxinspect
from jaxinspect._capture.target import install, process
from jaxinspect._capture.target.devices import parse_target
from jaxinspect._model import chips

pytestmark = pytest.mark.target


def needs(platform):
    missing = not install.folder(platform).is_dir()
    return pytest.mark.skipif(missing, reason=f"needs: jaxinspect install {platform}")


def array(*shape, over=0):
    mesh = AbstractMesh((over or 1,), ("d",), axis_types=(AxisType.Auto,))
    sharding = NamedSharding(mesh, PartitionSpec("d")) if over else None
    return jax.ShapeDtypeStruct(shape, "float32", sharding=sharding)


def gram(x, w):
    hidden = jnp.tanh(x @ w)
    return jnp.linalg.cholesky(hidden.T @ hidden)


@needs("cuda")
def test_sharded_over_eight_against_the_compilers_own_dump(monkeypatch):
    accounts, read = [], process._result

    def keeping(folder):
        accounts.append(read_account(folder / "dump"))
        return read(folder)

    monkeypatch.setattr(process, "_result", keeping)
    before = dict(os.environ), set(sys.modules), jax.devices()
    report = jaxinspect.lower(gram, array(8192, 512, over=8), array(512, 512), target="h100:8")
    (row,) = report.programs
    assert (row["platform"], row["devices"], row["time_us"]) == ("cuda", 8, None)
    assert row["argument_bytes"] == (1024 + 512) * 512 * 4
    assert row["total_bytes"] == accounts[0].total_bytes
    if accounts[0].live_bytes:
        assert row["peak_bytes"] == pytest.approx(max(accounts[0].live_bytes), rel=0.01)
    assert [each["capacity_bytes"] for each in report.devices] == [84_942_979_072] * 8
    assert any(op["opcode"].startswith("all-reduce") for op in report.ops)
    potrf = next(call for call in report.custom_calls if call["routine"] == "potrf")
    assert (potrf["library"], potrf["line"]) == ("cuSOLVER", line_of(gram, "cholesky"))
    assert "not run" in report.notes[0]
    assert "autotuning" in report.notes[0]
    assert (dict(os.environ), jax.devices()) == (before[0], before[2])
    assert not [name for name in set(sys.modules) - before[1] if "cuda12" in name]


@needs("cuda")
@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("a100-40gb", "does not fit"),
        ("a100-80gb", "XLA_PYTHON_CLIENT_MEM_FRACTION=.9"),
        ("h200", ": fits"),
    ],
)
def test_sixty_four_gibibytes_from_shapes_alone(target, words):
    report = jaxinspect.lower(lambda x: x * 2, array(1 << 17, 1 << 16), target=target)
    assert report.programs[0]["total_bytes"] == pytest.approx(64 << 30, abs=1024)
    assert words in report.programs[0]["verdict"]
    assert any(words in note for note in report.notes)


@needs("cuda")
@pytest.mark.parametrize("gpu", {gpu.capability: gpu.name for gpu in chips.GPUS}.values())
def test_each_architecture_compiles_a_layer(gpu):
    x = jax.ShapeDtypeStruct((256, 256), "bfloat16")
    report = jaxinspect.lower(lambda x, w: jax.nn.softmax(x @ w), x, x, target=gpu)
    assert (report.programs[0]["argument_bytes"], report.compiles[0]["error"]) == (1 << 18, None)
    assert ": fits" in report.programs[0]["verdict"]


@needs("cuda")
def test_a_capture_with_a_callback_for_a_config_file(tmp_path):
    def noisy(x):
        jax.debug.print("{}", x.sum())
        return x @ x

    config = tmp_path / "gpu_target_config.pbtxt"
    config.write_text(parse_target("h100").description)
    report = warm(jax.jit(noisy), jnp.ones((64, 64)), target=str(config))
    cpu, gpu = report.programs
    assert (cpu["calls"], gpu["calls"], ": fits" in gpu["verdict"]) == (1, None, True)
    assert [row["line"] for row in report.callbacks] == [line_of(noisy, "print")] * 2


@needs("cuda")
def test_what_is_offloaded_to_the_host_is_not_in_the_devices_bytes():
    def step(state, x):
        return jax.device_put(state, jax.memory.Space.Device) @ x

    mesh = jax.sharding.Mesh(jax.devices()[:1], "d")
    on_host = NamedSharding(mesh, PartitionSpec(), memory_kind="pinned_host")
    state = jax.ShapeDtypeStruct((4096, 4096), "float32", sharding=on_host)
    report = jaxinspect.lower(step, state, array(4096, 8), target="h100")
    large = {
        row["kind"]: row["space"] for row in report.buffers if row["shape"] == "f32[4096,4096]"
    }
    assert large == {"argument": "host", "temp": "device"}
    assert 64 << 20 < report.programs[0]["total_bytes"] < 128 << 20


@needs("cuda")
def test_a_capture_keeps_the_shardings_of_a_real_mesh():
    mesh = jax.make_mesh((4,), ("d",))
    rows = PartitionSpec("d")
    total = jax.shard_map(
        lambda x: jax.lax.psum(x.T @ x, "d"), mesh=mesh, in_specs=rows, out_specs=PartitionSpec()
    )
    x = jax.device_put(jnp.ones((256, 64)), NamedSharding(mesh, rows))
    report = warm(jax.jit(total), x, target="a100-80gb:4")
    gpu = report.programs[1]
    assert (gpu["devices"], gpu["argument_bytes"]) == (4, 64 * 64 * 4)
    assert "all-reduce" in report.program(gpu["program"]).hlo


@needs("cuda")
def test_matmuls_that_xla_has_merged_are_not_reported():
    def project(x, a, b):
        return jnp.tanh(x @ a) * (x @ b)

    report = jaxinspect.lower(
        project, array(256, 128), array(128, 128), array(128, 128), target="h100"
    )
    merged = "f32[256,256]" in report.program("project").hlo
    assert bool(findings(report, "merge-matmuls")) != merged


@needs("tpu")
def test_a_tpu_topology_with_no_network():
    isolate = ["unshare", "--map-root-user", "--net"]
    if not shutil.which("unshare") or subprocess.run([*isolate, "true"]).returncode:
        pytest.skip("libtpu is only run where it has no network")
    script = """
import jax, jaxinspect
from jax.sharding import *
rows = NamedSharding(AbstractMesh((4,), ("d",), axis_types=(AxisType.Auto,)), PartitionSpec("d"))
x = jax.ShapeDtypeStruct((4096, 100), "float32", sharding=rows)
small = jaxinspect.lower(lambda x: x.T @ x, x, target="v5e:2x2")
assert {row["opcode"] for row in small.ops} & {"all-reduce", "all-reduce-start"}
x = jax.ShapeDtypeStruct((1 << 16, 1 << 15), "float32")
large = jaxinspect.lower(lambda x: (x * 2, x * 3), x, target="v5e:1x1")
print(small.programs[0]["output_bytes"], small.programs[0]["verdict"], large.programs[0]["verdict"])
"""
    printed = subprocess.check_output([*isolate, sys.executable, "-c", script], text=True)
    assert printed.startswith(f"{104 * 128 * 4} needs ")  # Padded to tiles of 8 by 128.
    assert "fits the device's 15.8 GiB needs at least 24.0 GiB: does not fit" in printed
