"""The chunks of one program. They are the same in every capture, so each is encoded once."""

from collections.abc import Callable
from functools import partial

from jaxinspect._analysis.context import Label
from jaxinspect._analysis.hlo.static import Static
from jaxinspect._analysis.program_keys import Program
from jaxinspect._analysis.tables.programs import static_argument_rows
from jaxinspect._analysis.tables.row import Row
from jaxinspect._views.chunks import compile_data, graph_data, listings, memory_data
from jaxinspect._views.chunks.encoding import Template, Value, columns


def _lowering(static: Static, label: Label) -> Value:
    code, stats = static.code, static.memory or static.code.memory
    arguments = static.remember(static_argument_rows)
    donors = {row["aliased_to"]: row["path"] for row in arguments if row["aliased_to"]}

    def site(file: str | None, line: int | None) -> Row:
        return {"file": file and label(file), "line": line}

    def fate(row: Row) -> str | None:
        if row["aliased_to"]:
            return f"donated to {row['aliased_to']}"
        if not row["used"]:
            return "unused, so not passed"
        return "donated, but not reused" if row["donated"] and static.module else None

    results = [
        {
            "path": each.path,
            "shape": each.shape,
            "size_bytes": each.size_bytes,
            "sharding": each.sharding,
            "fate": f"reuses {donors[each.path]}" if each.path in donors else None,
        }
        for each in code.results
    ]
    constants = [
        {"shape": each.shape, "size_bytes": each.size_bytes, **site(each.file, each.line)}
        for each in sorted(code.constants, key=lambda each: -each.size_bytes)
    ]
    sums = ("argument", "output", "temp", "alias")
    return {
        "defined": site(None, None) if code.eager else site(code.file, code.line),
        "arguments": columns([row | {"fate": fate(row)} for row in arguments]),
        "results": columns(results),
        "constants": columns(constants),
        "effects": code.effects,
        "memory": {name: getattr(stats, f"{name}_bytes") for name in sums} if stats else None,
    }


STATIC_PARTS: dict[str, Callable[[Static, Label], Value]] = {
    "lowering": _lowering,
    "origins": graph_data.origins,
    "graph": graph_data.optimized,
    "unoptimized": graph_data.unoptimized,
    "memory": memory_data.memory,
    "sizes": compile_data.sizes,
    "hlo": listings.hlo,
    "stablehlo": listings.stablehlo,
    "jaxpr": listings.jaxpr,
}


def parts_of(program: Program) -> list[str]:
    code, static = program.code, program.static
    optimized = static.module is not None
    unoptimized = bool(code.unoptimized_proto or code.unoptimized_text)
    present = {
        "lowering": True,
        "origins": optimized and code.check_lines != "eager",
        "graph": optimized,
        "unoptimized": optimized and unoptimized and not code.eager,
        "memory": static.memory is not None,
        "sizes": (optimized or unoptimized) and not code.eager,
        "hlo": optimized or bool(code.hlo_text),
        "stablehlo": bool(code.stablehlo),
        "jaxpr": bool(code.jaxpr),
        "passes": bool(program.record.passes),
        "history": bool(compile_data.with_diffs(program)),
    }
    return [part for part, found in present.items() if found]


def smallest_size(static: Static, part: str) -> int:
    """A low estimate, by which work is saved on what could not fit into a notebook anyway."""
    per_instruction = {"graph": 12, "unoptimized": 12, "hlo": 12, "stablehlo": 6, "jaxpr": 4}
    return len(static.by_name) * per_instruction.get(part, 0)


def _templates(static: Static) -> dict[str, Template]:
    return {}


def static_chunk(static: Static, part: str, label: Label) -> bytes:
    templates = static.remember(_templates)
    if part not in templates:
        templates[part] = Template(partial(STATIC_PARTS[part], static))
    return templates[part].encode(label)
