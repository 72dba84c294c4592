"""JAX's device memory profile (`jax.profiler.save_device_memory_profile`) to a Recording.

It is a pprof profile. Each sample is the buffers of one size that one stack made on one device,
and that were still alive when it was saved.
"""

import re
from collections import Counter
from typing import Any

from google.protobuf.message import DecodeError

from jaxinspect._formats.limits import MAX_BYTES
from jaxinspect._formats.schema import messages
from jaxinspect._formats.wire import Malformed
from jaxinspect._model.events import DeviceMemory, LiveArray
from jaxinspect._model.frames import user_frame
from jaxinspect._model.hlo import Frame
from jaxinspect._model.recording import Recording
from jaxinspect._units import counted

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


def read_memory_profile(data: bytes) -> Recording:
    """The arrays that one line made on one device become one row."""
    try:
        counts, sizes = _by_line(_PROFILE.FromString(data))
    except (DecodeError, LookupError, ValueError) as error:
        raise Malformed("the memory profile cannot be decoded") from error
    arrays, totals = [], Counter[str]()
    for (device, file, line), size in sizes.most_common():
        holder, shape = file and f"{file}:{line}", counted(counts[device, file, line], "array")
        arrays.append(LiveArray(holder, shape, size, device, new=False, file=file, line=line))
        totals[device] += size
    memory = [
        DeviceMemory(device, position, device.partition(":")[0], end_bytes=size, estimated=True)
        for position, (device, size) in enumerate(sorted(totals.items()))
    ]
    return Recording(arrays=arrays, device_memory=memory, notes=[_NOTE])


_Key = tuple[str, str | None, int | None]
"""A device, a file and a line."""


def _by_line(profile: Any) -> tuple[Counter[_Key], Counter[_Key]]:
    """How many arrays, and their bytes."""
    texts = [each.decode(errors="replace") for each in profile.texts]
    if texts[1:5] != ["allocations", "count", "space", "bytes"]:
        raise ValueError("its samples count something else")
    files = {each.id: texts[each.file] for each in profile.functions}
    places = {
        each.id: (files[each.lines[0].function], each.lines[0].line) for each in profile.locations
    }
    counts, sizes = Counter[_Key](), Counter[_Key]()
    for sample in profile.samples:
        labels = {texts[each.key]: texts[each.text] for each in sample.labels}
        if labels.get("kind") != "buffer":
            continue
        frame = None
        for location in reversed(sample.locations):
            frame = Frame(*places[location], caller=frame)
        frame = user_frame(frame)
        key = (
            _device(labels["device"]),
            frame.file if frame else None,
            frame.line if frame else None,
        )
        count, size = sample.values
        if not 0 <= size <= MAX_BYTES:
            raise ValueError("a size is out of range")
        counts[key] += count
        sizes[key] += size
    return counts, sizes


def _device(text: str) -> str:
    """Our label for `cuda:0`, `TFRT_CPU_0` or `TPU_0(process=0,(0,0,0,0))`."""
    match = re.match(r"(?:TFRT_)?([a-z]+)[:_](\d+)", text, re.IGNORECASE)
    if not match:
        return text
    platform = match[1].lower()
    return f"{'gpu' if platform in ('cuda', 'rocm') else platform}:{match[2]}"
