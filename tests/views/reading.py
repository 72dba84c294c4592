"""Chunks, decoded as docs/notebooks.md describes them, without the code that wrote them."""

import json
import re
import zlib

import numpy as np

from jaxinspect._views.chunks.index import chunk


def decoded(data):
    text, _, rest = zlib.decompress(data).partition(b"\0")
    labels = json.loads(text).get("$files", [])
    value = json.loads(
        re.sub(r'"\\ufdd0(\d+)"', lambda n: json.dumps(labels[int(n[1])]), text.decode())
    )
    value.pop("$files", None)
    for key, dtype, offset, size in value.pop("$arrays", []):
        value[key] = np.frombuffer(rest[offset : offset + size], dtype)
    return value


def read(report, name):
    return decoded(chunk(report._subject, name))


def rows_of(columns):
    plain = {
        key: values if isinstance(values, list) else [values["values"][c] for c in values["codes"]]
        for key, values in columns.items()
    }
    return [dict(zip(plain, row, strict=True)) for row in zip(*plain.values(), strict=True)]
