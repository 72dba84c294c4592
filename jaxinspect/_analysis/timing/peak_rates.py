"""What a device is and how fast it can be, from the figures in its trace."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from jaxinspect._model import chips
from jaxinspect._model.trace import Stat

_HALVED_BELOW = {(9, 4): 3.5e12, (9, 5): 5e12}
"""ROCm traces state half of HBM3's bandwidth: 2.66 TB/s for the MI300X's 5.3."""


@dataclass(frozen=True)
class Hardware:
    kind: str
    capacity_bytes: int | None = None
    bytes_per_s: float | None = None
    flops_per_s: Mapping[str, float] = field(default_factory=dict)
    """For those of `chips.UNITS` that it has."""
    estimated: bool = False
    """The model is not listed, so its rates are worked out from its cores and its clock."""


def hardware(platform: str, stats: Mapping[str, Stat]) -> Hardware:
    if platform == "cpu":
        return Hardware("cpu")
    return _tpu(stats) if platform == "tpu" else _gpu(stats)


def _number(stats: Mapping[str, Stat], name: str) -> float:
    value = stats.get(name, 0)
    return float(value) if not isinstance(value, str) and 0 < value < 1e30 else 0.0


def _tpu(stats: Mapping[str, Stat]) -> Hardware:
    kind = str(stats.get("device_type_string", "TPU"))
    listed = chips.chip_named(kind)
    rates = dict(listed.flops_per_s) if listed else {}
    if stated := _number(stats, "peak_teraflops_per_second") * 1e12:
        rates |= chips.tpu_rates(stated)
    bandwidth = _number(stats, "peak_hbm_bw_gigabytes_per_second") * 1e9
    return Hardware(kind, None, bandwidth or (listed.bytes_per_s if listed else None), rates)


def _gpu(stats: Mapping[str, Stat]) -> Hardware:
    name, amd = str(stats.get("gpu_device_name") or ""), stats.get("device_vendor") == "AMD"
    capability = int(_number(stats, "compute_cap_major")), int(_number(stats, "compute_cap_minor"))
    cores, memory = int(_number(stats, "core_count")), int(_number(stats, "memory_size"))
    bandwidth = _number(stats, "memory_bandwidth")
    if amd:
        bandwidth *= 2 if bandwidth < _HALVED_BELOW.get(capability, 0) else 1
    else:
        listed = chips.chip_named(name) if name else chips.gpu_with(capability, cores, memory)
        if listed and cores in (0, listed.cores):  # A MIG slice has fewer.
            return Hardware(
                name or listed.kind,
                memory or listed.memory_bytes,
                bandwidth or listed.bytes_per_s,
                listed.flops_per_s,
            )
    architecture = (chips.AMD if amd else chips.NVIDIA).get(capability)
    if architecture is None:
        return Hardware(name or "GPU", memory or None, bandwidth or None)
    clocks_per_s = cores * _number(stats, "clock_rate") * 1e3
    per_clock = dict(zip(chips.UNITS, architecture.operations_per_clock, strict=True))
    if "GeForce" in name:  # Their tensor cores accumulate in float32 at half the rate.
        per_clock |= {unit: per_clock[unit] // 2 for unit in ("f32", "f16", "f8")}
        per_clock["f32"] = max(per_clock["f32"], per_clock["f32-highest"])
    rates = {unit: each * clocks_per_s for unit, each in per_clock.items() if each and clocks_per_s}
    kind = name or f"{'AMD' if amd else 'NVIDIA'} {architecture.name}"
    return Hardware(kind, memory or None, bandwidth or None, rates, estimated=bool(rates))
