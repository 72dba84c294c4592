"""`donate` and `unused-donation`."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from jaxinspect._analysis.context import Context
from jaxinspect._analysis.findings.finding import Finding, compiled_programs, line_at, listed
from jaxinspect._analysis.hlo.arguments import ArgumentUse, argument_uses
from jaxinspect._analysis.hlo.static import Static
from jaxinspect._analysis.memory.totals import memory_totals
from jaxinspect._model.frames import MACHINERY, origin
from jaxinspect._units import counted, percent, size

_LEAST_BYTES = 128 << 10
_LEAST_SHARE = 0.05
_WHOLE = 0.9
"""An argument is donated as a whole, so nearly all its bytes must find an output."""


def _by_argument(uses: list[ArgumentUse]) -> dict[str, list[ArgumentUse]]:
    groups = defaultdict(list)
    for use in uses:
        groups[use.path.replace(".", "[").partition("[")[0]].append(use)
    return groups


def _reusable(static: Static) -> dict[str, list[ArgumentUse]]:
    """The arrays of each argument that have a free output of their shape and size."""
    assert static.module is not None
    uses = static.remember(argument_uses)
    taken = {use.aliased_to for use in uses}
    free = Counter((r.shape, r.size_bytes) for r in static.code.results if r.path not in taken)
    found = {}
    groups = _by_argument([use for use in uses if use.used and not use.donated])
    # State comes back whole, so a pytree is a surer match than a single array.
    for name, arrays in sorted(groups.items(), key=lambda group: -len(group[1])):
        left, matched = free.copy(), []
        for use in arrays:
            if left[key := (use.shape, use.size_bytes)] > 0:
                left[key] -= 1
                matched.append(use)
        if name not in ("args", "closure") and _bytes(matched) >= max(_WHOLE * _bytes(arrays), 1):
            found[name], free = matched, left
    return {name: found[name] for name in groups if name in found}


def _bytes(uses: list[ArgumentUse]) -> int:
    return sum(use.size_bytes or 0 for use in uses)


def donate(context: Context) -> Iterator[Finding]:
    for program in compiled_programs(context):
        code = program.code
        if origin(code.file or "") == MACHINERY:
            continue
        arguments = program.static.remember(_reusable)
        arrays = [use for uses in arguments.values() for use in uses]
        saved, total = _bytes(arrays), program.static.remember(memory_totals).total_bytes
        if not total or saved < max(_LEAST_BYTES, _LEAST_SHARE * total):
            continue
        name = code.name if code.name.isidentifier() else "f"
        yield Finding(
            program=program,
            line=line_at(code.file, code.line),
            message=f"`{code.name}` could write its results into {listed(arguments)}, "
            f"which saves up to {size(saved)}.",
            fix="If you do not read the old values after the call, donate them:\n"
            f"jax.jit({name}, donate_argnames={tuple(arguments)!r})",
            evidence=f"Outputs have the shape and type of {counted(len(arrays), 'argument array')} "
            f"({saved:,} bytes), {percent(saved / total)} of the {size(total)} that a call needs.",
            cost_bytes=saved,
        )


def unused_donation(context: Context) -> Iterator[Finding]:
    for program in compiled_programs(context):
        uses = program.static.remember(argument_uses)
        lost = [use for use in uses if use.donated and use.used and not use.aliased_to]
        if not lost:
            continue
        lost.sort(key=lambda use: -(use.size_bytes or 0))
        shapes = listed(dict.fromkeys(each.shape for each in program.code.results), 4)
        yield Finding(
            program=program,
            line=line_at(program.code.file, program.code.line),
            message=f"`{program.code.name}` donates {listed(use.path for use in lost)} "
            f"({size(_bytes(lost))}), but no output can reuse the memory.",
            fix="Return an array of the same shape, dtype and sharding, or stop donating it. "
            "A dtype that changes on the way is the usual cause.",
            evidence=f"`{lost[0].path}` is `{lost[0].shape}`; the outputs are {shapes or 'none'}.",
            cost_bytes=_bytes(lost),
        )
