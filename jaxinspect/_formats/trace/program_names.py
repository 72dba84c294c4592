"""How a trace's events name their program, and the id that it has in the recording."""

from typing import NamedTuple

import numpy as np

from jaxinspect._formats.trace.xspace import MODULE_LABEL
from jaxinspect._formats.trace.xspace_events import numbered
from jaxinspect._model.trace import (
    Codes,
    Events,
    Trace,
)


class ProgramName(NamedTuple):
    """How events name their program. Trace JSON may lack the id."""

    id: int | None
    module: str


def program_names(events: Events) -> tuple[Codes, list[ProgramName]]:
    """The program of each event, as an index into the list, or -1."""
    events.prefetch("program_id", "hlo_module")
    ids, has_id = events.integers("program_id")
    module, modules = events.texts("hlo_module")
    codes = np.full(len(events), -1, np.int32)
    numbers, inverse = numbered(ids[has_id])
    codes[has_id] = inverse
    module_of = np.full(len(numbers), -1, np.int32)
    np.maximum.at(module_of, inverse, module[has_id])
    names = [
        ProgramName(number % 2**64, modules[code] if code >= 0 else "")
        for number, code in zip(numbers.tolist(), module_of.tolist(), strict=True)
    ]
    # Programs that different processes compiled can share an id.
    other = np.flatnonzero(has_id)[module[has_id] != module_of[inverse]]
    if len(other := other[module[other] >= 0]):
        pairs, inverse = numbered(codes[other].astype(np.int64) * len(modules) + module[other])
        codes[other] = len(names) + inverse
        split = [divmod(pair, len(modules)) for pair in pairs.tolist()]
        names += [ProgramName(names[number].id, modules[code]) for number, code in split]
    by_name = ~has_id & (module >= 0)
    used, inverse = np.unique(module[by_name], return_inverse=True)
    codes[by_name] = len(names) + inverse
    return codes, names + [labelled(modules[code]) for code in used.tolist()]


def labelled(label: str) -> ProgramName:
    """`jit_f(4)` or `jit_f`."""
    match = MODULE_LABEL.fullmatch(label)
    return ProgramName(int(match[2]) % 2**64, match[1]) if match else ProgramName(None, label)


def own_id(trace: Trace, name: ProgramName) -> int | None:
    """The id that the program had in the traced process."""
    return None if name.id is None else trace.aliases.get((name.id, name.module), name.id)


def recording_id(trace: Trace, name: ProgramName) -> int | None:
    """The id that the program has in the recording, which merging may have changed."""
    own = own_id(trace, name)
    return None if own is None else trace.ids.get(own, own)
