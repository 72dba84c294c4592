"""The host, the threads and the GPUs of a profiled process."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from jaxinspect._formats.files import read_file
from jaxinspect._formats.nsys.tables import Table
from jaxinspect._formats.text import decode
from jaxinspect._model.trace import Stat

_LAUNCHER = re.compile(r"XlaLauncher:#global=\d+,local=(\d{1,4}),process=(\d{1,9})\b")

_STATS = {
    # A plane's stat: its field in XLA's description of the GPU, and its column in Nsight's table.
    "gpu_device_name": ("device_description_str", "name"),
    "core_count": ("core_count", "smCount"),
    "clock_rate": ("clock_rate_ghz", "clockRate"),
    "memory_bandwidth": ("memory_bandwidth", "memoryBandwidth"),
    "memory_size": ("device_memory_size", "totalMemory"),
    "compute_cap_major": ("major", "computeMajor"),
    "compute_cap_minor": ("minor", "computeMinor"),
}
_KHZ_PER_GHZ, _HZ_PER_KHZ = 10**6, 10**3


@dataclass
class Threads:
    names: dict[int, str] = field(default_factory=dict)
    gpus: dict[int, int] = field(default_factory=dict)
    """The GPU of each of XLA's launching threads, by its number in the process."""
    process: str | None = None
    """Its index under `jax.distributed`."""


def read_threads(path: Path, pid: int) -> Threads:
    """The table lists the threads of every process on the machine."""
    table, found = Table(path, ["Name", "PID", "TID"]), Threads()
    columns = table.strings("Name"), table.integers("PID").tolist(), table.integers("TID").tolist()
    for name, process, thread in zip(*columns, strict=True):
        if process == pid:
            found.names[thread] = name
            if match := _LAUNCHER.match(name):
                found.gpus[thread], found.process = int(match[1]), match[2]
    return found


def read_host_name(path: Path) -> str:
    table = Table(path, ["name", "value"])
    return dict(zip(table.strings("name"), table.strings("value"), strict=True)).get("Hostname", "")


def read_target(path: Path) -> dict[str, Stat]:
    """A dump's `gpu_target_config.pbtxt`, as the stats that XLA's profiler gives a GPU's plane."""
    text = decode(read_file(path, text=True))
    capability = re.search(r"cuda_compute_capability\s*:?\s*\{([^}]*)", text)
    given = _fields(text) | {"major": "0", "minor": "0"}  # cuDNN's version has these fields too.
    given |= _fields(capability[1]) if capability else {}
    return _stats({stat: given.get(key) for stat, (key, _) in _STATS.items()}, _KHZ_PER_GHZ)


def read_device(path: Path) -> dict[str, Stat]:
    """The same from `device-metadata.parquet`, whose columns are named as pandas prints a pair."""
    columns = {stat: f"('TARGET_INFO_GPU', '{name}')" for stat, (_, name) in _STATS.items()}
    table = Table(path, list(columns.values()))
    given = {stat: next(iter(table.strings(name)), None) for stat, name in columns.items()}
    return _stats(given, 1 / _HZ_PER_KHZ)


def _fields(text: str) -> dict[str, str]:
    return {key: value.strip('"') for key, value in re.findall(r'\b(\w++): *("[^"]*"|\S+)', text)}


def _stats(given: Mapping[str, str | None], clock_to_khz: float) -> dict[str, Stat]:
    stats: dict[str, Stat] = {"device_vendor": "Nvidia"}
    for stat, text in given.items():
        if text and stat == "gpu_device_name":
            stats[stat] = text
        elif text and re.fullmatch(r"[0-9]{1,15}(\.[0-9]+)?", text):
            stats[stat] = round(float(text) * (clock_to_khz if stat == "clock_rate" else 1))
    return stats
