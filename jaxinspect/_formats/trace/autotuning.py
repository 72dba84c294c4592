"""Which of a GPU's events are XLA trying out kernels while it compiles.

A trial is a small module named after the op that is being tuned, such as `gemm_fusion_dot.4`. It
has no id, and a trace never embeds its HLO. What else marks it depends on the thread that ran it:

- On the thread that compiles, its outermost annotation (the stat `tf_op`) is `XlaCompile:`, and it
  inherits the `program_id` of the program that is being compiled.
- On a thread of the compiler's pool, as from JAX 0.10, it has only its module's name. The kernels
  that fill and check its buffers then have no annotation at all.
"""

import re
from collections.abc import Sequence

import numpy as np

from jaxinspect._model.trace import HOST_PLANE, Codes, Events, Mask, Trace

_COMPILING = ("XlaCompile", "XlaPass", "XlaAutotuner")
_JAX_MODULE = re.compile(r"(?:p?jit|pmap)_")


def is_autotuning_pass(name: str) -> bool:
    """Whether a host's event is one of the compiler's passes that run trials."""
    return bool(re.fullmatch(r"(?:[a-z_]+-)*(?:autotuner|algorithm-picker)", name))


def find_trials(
    trace: Trace, events: Events, program: Codes, programs: Sequence[tuple[int | None, str]]
) -> Mask:
    """`program` is each event's index into `programs`, which are (id, module name), or -1."""
    outermost, annotations = events.texts("tf_op")
    by_compiler = [each.startswith(_COMPILING) for each in annotations]
    compiling: Mask = np.array([*by_compiler, False])[outermost]
    in_pool = np.array([*_trial_modules(trace, programs), False])[program] & ~compiling
    if not in_pool.any():
        return compiling
    return compiling | _with_helpers(events, in_pool, (program >= 0) & ~compiling)


def _trial_modules(trace: Trace, programs: Sequence[tuple[int | None, str]]) -> list[bool]:
    """JAX names every program `jit_...`, so in its traces another name without HLO is a trial."""
    foreign = [bool(name) and not _JAX_MODULE.match(name) for _, name in programs]
    if not any(foreign):
        return foreign
    embedded = {each.name for each in trace.contents.modules()}
    host = trace.plane(HOST_PLANE)
    names = [*embedded, *(name for _, name in programs), *(host.event_names if host else ())]
    by_jax = any(map(_JAX_MODULE.search, names))
    return [
        by_jax and is_foreign and name not in embedded
        for is_foreign, (_, name) in zip(foreign, programs, strict=True)
    ]


def _with_helpers(events: Events, trials: Mask, in_program: Mask) -> Mask:
    """Add the events of no program that lie beside trials on a stream, up to a program's event."""
    order = np.lexsort((events.start_ps, events.lane))
    users = (in_program & ~trials)[order]
    stretch = np.cumsum(users | (np.diff(events.lane[order], prepend=-1) != 0))
    has_trial = np.bincount(stretch, trials[order]) > 0
    found = np.empty(len(events), np.bool_)
    found[order] = has_trial[stretch] & ~users
    return found
