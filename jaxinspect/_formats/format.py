"""How a kind of file is declared. `loading/all_formats.py` lists them."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from jaxinspect._model.recording import Recording

Kind = Literal["saved", "xspace", "json", "trace", "hlo", "memory"]
"""What a file holds, which decides how it is combined with others.

- `saved`, `xspace`, `json` and `trace` (any other) are what one host ran. Several are merged.
- `hlo` is programs, which are joined to those of the traces.
- `memory` is the arrays that were alive.
"""
ONE_HOST: tuple[Kind, ...] = ("saved", "xspace", "json", "trace")


class Format(NamedTuple):
    kind: Kind
    takes: Callable[[bytes], bool]
    """Decides from the first 64 KiB of the content, after any decompression."""
    read: Callable[[Path], Recording]
    """Reads with `files.read_file`, which applies the limits. It raises `Malformed` or `Truncated`,
    to which loading adds the file's name and the next step."""
