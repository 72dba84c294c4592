"""A writer of nsys-jax archives, in the layouts that nsys-jax's own loader reads."""

import io
import lzma
import zipfile
from collections import defaultdict

import pandas as pd

from synthetic.nvidia import STEP, STEP_HLO
from synthetic.xspace import field, module_proto

LAYOUTS = ("2024.4", "2024.5", "2026.1")
"""Versions of Nsight Systems."""
PID = 500
SOURCE = "".join(f"line_{number}()\n" for number in range(1, 12))
TARGET = """gpu_device_info {
  core_count: 132
  memory_bandwidth: 3352320000000
  clock_rate_ghz: 1.98
  device_memory_size: 84929478656
  cuda_compute_capability {
    major: 9
  }
}
dnn_version_info {
  major: 8
  minor: 1
}
device_description_str: "NVIDIA H100 80GB HBM3"
"""
LOOP = "while.8"
IN_LOOP = {"loop_compare_fusion", "loop_add_fusion", "gemm_fusion_dot", "wrapped_sine"}
OPS = [(op, duration) for op, _, duration in STEP if op != "cholesky.27"] + [("cholesky.27", 80)]
"""Each op of one call, and its microseconds. Ops are 1 µs apart."""


def parquet(frame):
    out = io.BytesIO()
    frame.to_parquet(out)
    return out.getvalue()


class Profile:
    """One process that drives `gpus` GPUs. Times are in microseconds."""

    def __init__(self, *, gpus=2, process=0, program_id=7, host="node"):
        self.gpus, self.process, self.program_id, self.host = gpus, process, program_id, host
        self.ranges = []

    def add(self, name, start, end, *, parent=None, thread=PID, domain="TSL"):
        self.ranges.append((domain, name, round(start * 1000), round(end * 1000), parent, thread))
        return len(self.ranges)

    def module(self, start, end, **where):
        label = f"prefix=jit(step),hlo_module=jit_step,program_id={self.program_id}"
        return self.add(f"XlaModule:#{label}#", start, end, **where)

    def thunk(self, op, start, end, **where):
        return self.add(f"Thunk:#name=f[axes=(0,)],hlo_op={op}#", start, end, **where)

    def call(self, start, *, gpu=0, late=0):
        """`late` lengthens the collective. Returns when the call ends."""
        thread, loop = PID + 1 + gpu if self.gpus > 1 else PID, None
        ops = [(op, length + late * op.startswith("all-reduce")) for op, length in OPS]
        module = self.module(start, start + sum(n + 1 for _, n in ops) - 1, thread=thread)
        for op, length in ops:
            if op in IN_LOOP and loop is None:
                end = start + sum(n + 1 for name, n in ops if name in IN_LOOP) - 1
                loop = self.thunk(LOOP, start, end, parent=module, thread=thread)
            parent = loop if op in IN_LOOP else module
            own = self.thunk(op, start, start + length, parent=parent, thread=thread)
            if op.startswith("all-reduce"):
                where = {"parent": own, "thread": thread, "domain": "NCCL"}
                self.add("ncclGroupEnd", start, start + length, **where)
            start += length + 1
        return start - 1

    def run(self, calls=3, start=10_000):
        for call in range(calls):
            for gpu in range(self.gpus):
                self.call(start + 1000 * call, gpu=gpu)
        return self

    def _projected(self, layout):
        rows = []
        for number, (domain, name, start, end, parent, thread) in enumerate(self.ranges, 1):
            if layout == "2024.4":
                row = {"Name": f"{domain}:{name}", "Projected Start": start}
                row |= {"Projected Duration": end - start, "RangeId": float(number)}
                row |= {"ParentId": parent}
            else:
                row = {"Text": name, "Start": start, "End": end, "Range ID": number}
                row |= {"Parent ID": parent, "Range Stack": [number]}
                row |= {"Domain": domain} if layout == "2026.1" else {}
            rows.append(row | {"PID": PID, "TID": thread, "Rank": 0})
        return pd.DataFrame(rows)

    def files(self, layout=LAYOUTS[-1]):
        on_host = pd.DataFrame(
            {"Name": f"{domain}:{name}", "Start (ns)": start - 900, "End (ns)": end - 900}
            | {"TID": thread, "RangeId": number}
            for number, (domain, name, start, end, _, thread) in enumerate(self.ranges, 1)
        )
        # The table also has the threads of other processes.
        threads = [(PID, PID, "python"), (PID + 9, PID + 1, "XlaLauncher:#global=9,local=7,")]
        for gpu in range(self.gpus):
            name = f"global={self.process * self.gpus + gpu},local={gpu},process={self.process}"
            threads.append((PID, PID + 1 + gpu, f"XlaLauncher:#{name},partition=0#"))
        stem = f"dump/module_{self.program_id:04}.jit_step"
        hlo = field(1, module_proto(STEP_HLO.replace('"train.py"', '"/code/train.py"')))
        files = {
            "nvtx_gpu_proj_trace/trace.parquet": parquet(self._projected(layout)),
            "thread-metadata.parquet": parquet(
                pd.DataFrame(threads, columns=["PID", "TID", "Name"]).set_index(["PID", "TID"])
            ),
            "system-metadata.parquet": parquet(
                pd.DataFrame({"name": ["Hostname", "Env"], "value": [self.host, "TOKEN=secret"]})
            ),
            f"{stem}.sm_9.0_gpu_after_optimizations.hlo.pb.xz": lzma.compress(hlo),
            f"{stem}.gpu_target_config.pbtxt.xz": lzma.compress(TARGET.encode()),
            "sources/code/train.py": SOURCE.encode(),
            f"rank{self.process}.nsys-rep": b"NVIDIA Tegra Profiler Report",
        }
        if layout == "2024.4":
            csv = lzma.compress(on_host.to_csv(index=False).encode())
            return files | {"report_nvtx_pushpop_trace.csv.xz": csv}
        return files | {"report_nvtx_pushpop_trace.parquet": parquet(on_host.set_index("RangeId"))}


def combined(processes):
    """As `nsys-jax-combine`: a file that differs becomes a folder, with one for each process."""
    versions = defaultdict(dict)
    for process, files in processes.items():
        for name, data in files.items():
            versions[name][process] = data
    return {
        f"{name}/{process}" if len(set(found.values())) > 1 else name: data
        for name, found in versions.items()
        for process, data in found.items()
    }


def write_zip(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path
