"""JAX's device memory profile (`jax.profiler.save_device_memory_profile`) to a Recording.

It is a pprof profile. Each sample is the buffers of one size that one stack made on one device,
and that were still alive when it was saved.
"""

import re
from collections import Counter
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from jaxinspect._formats.files import read_file
from jaxinspect._formats.format import Format
from jaxinspect._formats.limits import MAX_ARRAYS, MAX_BYTES, MAX_PROFILE_BYTES
from jaxinspect._formats.proto.schema import messages
from jaxinspect._formats.proto.wire import Malformed
from jaxinspect._model.events import DeviceMemory, LiveArray
from jaxinspect._model.frames import user_frame
from jaxinspect._model.hlo import Frame
from jaxinspect._model.recording import Recording

_PROFILE = messages(
    {
        "Profile": "samples=2:Sample* locations=4:Location* functions=5:Function* texts=6:bytes*",
        "Sample": "locations=1:uint* values=2:int* labels=3:Label*",
        "Label": "key=1:uint text=2:uint",
        "Location": "id=1:uint lines=4:Line*",
        "Line": "function=1:uint line=2:int",
        "Function": "id=1:uint name=2:uint file=4:uint",
    }
)["Profile"]

_NOTE = (
    "A memory profile has the arrays that were alive when it was saved, by the line that made "
    "them. It has no shapes or times, and not the memory that a program needs only while it runs: "
    "for those, use %%lower or jaxinspect.capture()."
)


def _is_memory_profile(head: bytes) -> bool:
    """JAX's starts with what its samples count, which are the first four texts of its table."""
    return head.startswith(bytes.fromhex("0a04 0801 1002 0a04 0803 1004"))


def _read(path: Path) -> Recording:
    data = read_file(path, limit=MAX_PROFILE_BYTES)
    try:
        arrays = _arrays(_PROFILE.FromString(data))
    except (DecodeError, LookupError, ValueError) as error:
        raise Malformed(f"the memory profile cannot be decoded ({error})") from error
    totals = Counter[str]()
    for array in arrays:
        totals[array.device] += array.size_bytes
    memory = [
        DeviceMemory(device, position, device.partition(":")[0], end_bytes=size, estimated=True)
        for position, (device, size) in enumerate(sorted(totals.items()))
    ]
    arrays.sort(key=lambda array: -array.size_bytes)
    return Recording(arrays=arrays, device_memory=memory, notes=[_NOTE])


def _arrays(profile: Any) -> list[LiveArray]:
    texts = [each.decode(errors="replace") for each in profile.texts]
    if texts[1:5] != ["allocations", "count", "space", "bytes"]:
        raise ValueError("its samples count something else")
    files = {each.id: texts[each.file] for each in profile.functions}
    places = {
        each.id: (files[each.lines[0].function], each.lines[0].line) for each in profile.locations
    }
    arrays: list[LiveArray] = []
    for sample in profile.samples:
        labels = {texts[each.key]: texts[each.text] for each in sample.labels}
        if labels.get("kind") != "buffer":
            continue
        count, size = sample.values
        if not 0 <= size <= MAX_BYTES or not 0 < count <= MAX_ARRAYS - len(arrays):
            raise ValueError(f"a size is out of range, or it has over {MAX_ARRAYS:,} arrays")
        stack = None
        for location in reversed(sample.locations):
            stack = Frame(*places[location], caller=stack)
        array = LiveArray(None, None, size // count, _device(labels["device"]), new=False)
        if frame := user_frame(stack):
            array.holder = f"made at {frame.file}:{frame.line}"
            array.file, array.line = frame.file, frame.line
        arrays += [array] * count
    return arrays


def _device(text: str) -> str:
    """Our label for `cuda:0`, `TFRT_CPU_0` or `TPU_0(process=0,(0,0,0,0))`."""
    match = re.match(r"(?:TFRT_)?([a-z]+)[:_](\d+)", text, re.IGNORECASE)
    if not match:
        return text
    platform = match[1].lower()
    return f"{'gpu' if platform in ('cuda', 'rocm') else platform}:{match[2]}"


MEMORY_PROFILE = Format("memory", _is_memory_profile, _read)
