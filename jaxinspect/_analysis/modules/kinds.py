"""The class and the line of each name scope, from the frames of its instructions."""

from jaxinspect._analysis.hlo.static import Static
from jaxinspect._analysis.modules.labels import labels_of
from jaxinspect._model.frames import user_frame
from jaxinspect._model.hlo import Frame
from jaxinspect._model.layers import Layer
from jaxinspect._model.scopes import name_stack, named_path


def described_layers(static: Static) -> dict[str, Layer]:
    """Linen and Haiku open a scope in each layer's `__call__`, so the innermost such frame is that
    of the innermost scope, and so on outwards."""
    found = {each.path: each for each in static.code.layers}
    seen: set[tuple[tuple[str, ...], Frame]] = set()
    for op in (node.instruction for node in labels_of(static).flow.nodes):
        path = named_path(name_stack(op.op_name))
        if not path or op.frame is None or (path, op.frame) in seen:
            continue
        seen.add((path, op.frame))
        calls: list[Frame | None] = [each for each in op.frame.outwards() if _class_of(each)]
        for length, call in zip(range(len(path), 0, -1), calls or [None], strict=False):
            name, line = "/".join(path[:length]), user_frame(call.caller if call else op.frame)
            if name not in found or (call and found[name].kind is None):
                place = (line.file, line.line) if line else (None, None)
                found[name] = Layer(name, _class_of(call) if call else None, *place)
    return found


def _class_of(frame: Frame) -> str | None:
    """Not that of the library's own machinery, which stands between the user's layers."""
    *_, kind, method = "", *frame.function.split(".")
    machinery = kind.startswith("_") or kind in ("Module", "JitFn", "CompactNameScope")
    return kind if method == "__call__" and kind.isidentifier() and not machinery else None
