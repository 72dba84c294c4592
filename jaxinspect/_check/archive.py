"""What `check --save` keeps: one archive that can be attached to a public bug report."""

import io
import json
import os
import re
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxinspect._api.report import Report
from jaxinspect._files import replacing
from jaxinspect._formats.proto.schema import messages
from jaxinspect._formats.saved import report_file

LIMIT_BYTES = 16 * 2**20
_ROOM_BYTES = 2**19
"""For the figures and the archive's own index."""
_Space = messages({"Space": "hosts=4:bytes*"})["Space"]


def files_of(name: str, report: Report) -> Iterator[tuple[str, bytes]]:
    """The saved report and its raw traces, without the names of the host and of folders."""
    recording = report._subject.recording
    traces = [replace(raw, source=_without_host(raw.data)) for raw in recording.traces]
    environment = {key: value for key, value in recording.environment.items() if key != "host"}
    plain, masked = io.BytesIO(), io.BytesIO()
    report_file.write(replace(recording, traces=traces, environment=environment), plain)
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(masked, "w", zipfile.ZIP_DEFLATED) as to:
        for entry in source.namelist():
            to.writestr(entry, without_folders(source.read(entry)))
    yield f"{name}.jaxinspect", masked.getvalue()
    for number, raw in enumerate(traces):
        yield f"{name}.{number}.xplane.pb", without_folders(raw.data)


def _without_host(xspace: bytes) -> bytes:
    space = _Space.FromString(xspace)
    space.ClearField("hosts")
    return bytes(space.SerializeToString())


def without_folders(data: bytes) -> bytes:
    """`/home/ada/.venv/lib/...` becomes `/xxxx/xxx/.xxxx/lib/...`.

    The length stays the same, so that protobufs stay whole, and so does the part by which a
    library is known.
    """
    folders = [*sys.path, sys.prefix, sys.base_prefix, os.getcwd(), tempfile.gettempdir()]
    folders += [str(Path.home()), str(Path(__file__).parents[2])]
    heads = {re.split(r"[/\\](?:lib(?:64)?|Lib)(?:[/\\]|$)", each)[0] for each in folders}
    for head in sorted((each + os.sep for each in heads if len(each) > 1), key=len, reverse=True):
        for spelling in (os.fsencode(head), json.dumps(head)[1:-1].encode()):
            mask = re.sub(rb"\\\\|[^/.]", lambda m: m[0] if len(m[0]) > 1 else b"x", spelling)
            data = data.replace(spelling, mask)
    return data


def write(path: Path, result: Mapping[str, Any], files: Iterable[tuple[str, bytes]]) -> list[str]:
    """Returns the names of the files that did not fit. The largest are the first to go."""
    packed = sorted((len(zlib.compress(data)), name, data) for name, data in files)
    room, left_out = LIMIT_BYTES - _ROOM_BYTES, []
    with replacing(path) as stream, zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for size, name, data in packed:
            if (room := room - size) >= 0:
                archive.writestr(name, data)
            else:
                left_out.append(name)
        figures = json.dumps({**result, "left_out": left_out}, indent=1)
        archive.writestr("figures.json", without_folders(figures.encode()))
    return left_out
