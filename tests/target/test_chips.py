"""The devices' figures, and which roof an op is held against."""

import pytest

from jaxinspect._analysis.hlo.op_unit import unit_of
from jaxinspect._analysis.timing.peak_rates import hardware
from jaxinspect._formats.hlo.from_text import read_text
from jaxinspect._model import chips


def stats(name, capability, cores, clock_ghz, memory_gb):
    named = {"gpu_device_name": name} if name else {}
    return named | {
        "compute_cap_major": capability[0],
        "compute_cap_minor": capability[1],
        "core_count": cores,
        "clock_rate": int(clock_ghz * 1e6),
        "memory_size": int(memory_gb * 1e9),
    }


@pytest.mark.parametrize(
    ("figures", "bf16_teraflops"),
    [
        (("NVIDIA GeForce RTX 3090", (8, 6), 82, 1.695, 25.4), 71),
        (("NVIDIA GeForce RTX 4090", (8, 9), 128, 2.52, 25.4), 165),
        (("NVIDIA H100 80GB HBM3", (9, 0), 132, 1.98, 84.9), 989),
        (("NVIDIA A100 80GB PCIe", (8, 0), 108, 1.41, 85.0), 312),
        (("NVIDIA GH200 120GB", (9, 0), 132, 1.98, 102.0), 989),
    ],
)
@pytest.mark.parametrize("named", [True, False])
def test_the_vendors_dense_rate_with_or_without_a_name(figures, bf16_teraflops, named):
    found = hardware("gpu", stats(figures[0] * named, *figures[1:]))
    assert found.flops_per_s["f16"] == pytest.approx(bf16_teraflops * 1e12, rel=0.005)
    assert (found.estimated, found.capacity_bytes) == (False, int(figures[-1] * 1e9))


@pytest.mark.parametrize(
    ("figures", "bf16_teraflops"),
    [
        (("NVIDIA GeForce RTX 3090 Ti", (8, 6), 84, 1.86, 25.4), 80),
        (("NVIDIA GeForce RTX 4080", (8, 9), 76, 2.505, 16.9), 97.5),
        (("NVIDIA A40", (8, 6), 84, 1.74, 47.6), 149.7),
        (("NVIDIA A100-SXM4-40GB MIG 1g.5gb", (8, 0), 14, 1.41, 5.1), 312 * 14 / 108),
        (("NVIDIA A100-SXM4-40GB", (8, 0), 14, 1.41, 5.1), 312 * 14 / 108),
    ],
)
def test_other_gpus_are_estimated_from_their_cores(figures, bf16_teraflops):
    found = hardware("gpu", stats(*figures))
    assert found.flops_per_s["f16"] == pytest.approx(bf16_teraflops * 1e12, rel=0.005)
    assert (found.estimated, found.kind) == (True, figures[0])


@pytest.mark.parametrize("gpu", chips.GPUS, ids=lambda gpu: gpu.name)
def test_each_data_sheet_agrees_with_its_cores_and_its_clock(gpu):
    """Tensor cores are rated below the top clock, by up to 9%."""
    estimate = hardware(
        "gpu", stats(f"{gpu.kind} X", gpu.capability, gpu.cores - 1, gpu.clock_ghz, 1)
    )
    scaled = {
        unit: rate * gpu.cores / (gpu.cores - 1) for unit, rate in estimate.flops_per_s.items()
    }
    assert gpu.flops_per_s == pytest.approx(scaled, rel=0.09)
    assert (
        chips.chip_named(gpu.kind)
        is chips.gpu_with(gpu.capability, gpu.cores, gpu.memory_bytes)
        is gpu
    )


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("Tesla T4", "t4"),
        ("GeForce RTX 3090", "rtx3090"),
        ("TPU v5 lite", "v5e"),
        ("TPU v6 Lite", "v6e"),
        ("TPU v5", "v5p"),
        ("NVIDIA A10G", None),
        ("NVIDIA L40", None),
        ("NVIDIA H100 NVL", None),
        ("NVIDIA GB300", None),
        ("NVIDIA GeForce RTX 4090 Laptop GPU", None),
        ("cpu", None),
    ],
)
def test_a_name_finds_only_its_own_model(kind, name):
    assert getattr(chips.chip_named(kind), "name", None) == name


DOT = "dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}"
GEMM = (
    'custom-call(x, x), custom_call_target="__cublas$gemm", backend_config='
    '{"gemm_backend_config":{"precision_config":{"operand_precision":["%s","%s"],"algorithm":"%s"}}}'
)


@pytest.mark.parametrize(
    ("dtype", "op", "unit", "h100_teraflops"),
    [
        ("f32", DOT, "f32", 495),
        ("f32", DOT + ", operand_precision={high,high}", "f32", 495),
        ("f32", DOT + ", operand_precision={highest,highest}", "f32-highest", 67),
        ("f32", DOT + ", algorithm=dot_f32_f32_f32", "f32-highest", 67),
        ("f32", GEMM % ("DEFAULT", "DEFAULT", "ALG_UNSET"), "f32", 495),
        ("f32", GEMM % ("HIGHEST", "HIGHEST", "ALG_UNSET"), "f32-highest", 67),
        ("f32", GEMM % ("DEFAULT", "DEFAULT", "ALG_DOT_F32_F32_F32"), "f32-highest", 67),
        ("f32", 'custom-call(x), custom_call_target="cusolver_potrf_ffi"', "f32-highest", 67),
        ("bf16", DOT + ", operand_precision={highest,highest}", "f16", 989),
        ("f8e4m3fn", DOT, "f8", 1979),
        ("f64", DOT, "f64", 67),
        ("f64", "sine(x)", "vector-f64", 33.5),
        ("f32", "sine(x)", "vector", 67),
    ],
)
def test_each_precision_has_its_roof(dtype, op, unit, h100_teraflops):
    shape = f"{dtype}[8,8]"
    text = f"HloModule m\nENTRY e {{\n x = {shape} parameter(0)\n ROOT y = {shape} {op}\n}}\n"
    assert unit_of(read_text(text).entry.root) == unit
    if "custom-call" not in op:
        fusion = f"x = {shape} parameter(0)\n ROOT y = {shape} fusion(x), kind=kLoop, calls=e"
        fused = read_text(f"{text.replace('ENTRY ', '')}ENTRY outer {{\n {fusion}\n}}\n")
        assert unit_of(fused.entry.root) == unit
    roof = chips.chip_named("NVIDIA H100 80GB HBM3").flops_per_s[unit]
    assert roof == pytest.approx(h100_teraflops * 1e12, rel=0.005)
