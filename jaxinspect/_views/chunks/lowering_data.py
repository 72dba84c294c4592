"""What lowering decided for a program: its arguments, results, constants and effects."""

from jaxinspect._analysis.context import Label
from jaxinspect._analysis.hlo.arguments import ArgumentUse, argument_uses
from jaxinspect._analysis.hlo.static import Static
from jaxinspect._analysis.tables.row import Row
from jaxinspect._views.chunks.encoding import Value, columns


def lowering(static: Static, label: Label) -> Value:
    code, stats = static.code, static.memory or static.code.memory
    arguments = static.remember(argument_uses)
    donors = {use.aliased_to: use.path for use in arguments if use.aliased_to}

    def site(file: str | None, line: int | None) -> Row:
        return {"file": file and label(file), "line": line}

    def fate(use: ArgumentUse) -> str | None:
        if use.aliased_to:
            return f"donated to {use.aliased_to}"
        if not use.used:
            return "unused, so not passed"
        return "donated, but not reused" if use.donated and static.module else None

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
        "arguments": columns([use._asdict() | {"fate": fate(use)} for use in arguments]),
        "results": columns(results),
        "constants": columns(constants),
        "effects": code.effects,
        "memory": {name: getattr(stats, f"{name}_bytes") for name in sums} if stats else None,
    }
