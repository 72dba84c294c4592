"""The model as HLO text, for modules that came as protos."""

from collections.abc import Iterator

from google.protobuf.message import DecodeError

from jaxinspect._formats.hlo.options import braces, literal_text, proto_options, quoted
from jaxinspect._formats.hlo.syntax import split_options
from jaxinspect._model.hlo import Computation, Instruction, Module


def options(instruction: Instruction) -> dict[str, str]:
    """Options that `attributes` lacks (`window`, `slice`, `replica_groups`), as text by name."""
    if isinstance(instruction.raw, str):
        found = split_options(instruction.raw)
        return {key: value for key, value in found.items() if key not in _MODELLED}
    try:
        return dict(proto_options(instruction.raw, instruction.opcode))
    except DecodeError:
        return {}


_MODELLED = frozenset(
    """index dimensions iota_dimension kind custom_call_target lhs_batch_dims lhs_contracting_dims
    rhs_batch_dims rhs_contracting_dims output_to_operand_aliasing calls to_apply condition body
    select scatter branch_computations true_computation false_computation called_computations
    sharding control-predecessors metadata backend_config""".split()  # noqa: SIM905
)


def module_text(module: Module) -> str:
    return "\n".join(text for text, _ in module_lines(module)) + "\n"


def module_lines(module: Module) -> Iterator[tuple[str, Instruction | None]]:
    """Each line of the module's text, with the instruction that it shows."""
    head = f"HloModule {module.name}" + ", is_scheduled=true" * module.scheduled
    if module.aliases:
        aliases = ", ".join(
            f"{braces(a.output_index)}: ({a.parameter}, {braces(a.parameter_index)}, may-alias)"
            for a in module.aliases
        )
        head += f", input_output_alias={{ {aliases} }}"
    if module.partitions > 1:
        head += f", num_partitions={module.partitions}"
    yield head, None
    for computation in module.computations:
        yield "", None
        yield "ENTRY " * (computation is module.entry) + _signature(computation) + " {", None
        for each in computation.instructions:
            yield "  " + "ROOT " * (each is computation.root) + instruction_text(each), each
        yield "}", None


def _signature(computation: Computation) -> str:
    parameters = ", ".join(f"{each.name}: {each.shape.text()}" for each in computation.parameters)
    return f"%{computation.name} ({parameters}) -> {computation.root.shape.text()}"


def instruction_text(instruction: Instruction, *, metadata: bool = True) -> str:
    """One line, as XLA prints it. The metadata names the innermost frame alone."""
    shape = instruction.shape.text(layout=True)
    parts = [f"%{instruction.name} = {shape} {instruction.opcode}({_inside(instruction)})"]
    parts += (f"{key}={value}" for key, value in _all_options(instruction))
    if metadata and (origin := _metadata(instruction)):
        parts.append(f"metadata={{{origin}}}")
    if config := instruction.attributes.get("backend_config"):
        plain = config.startswith("{") and config.endswith("}") and config.isprintable()
        parts.append(f"backend_config={config if plain else quoted(config)}")
    return ", ".join(parts)


def _inside(instruction: Instruction) -> str:
    if instruction.opcode == "parameter":
        return str(instruction.attributes.get("parameter_number", 0))
    if instruction.opcode != "constant":
        return ", ".join(f"%{each.name}" for each in instruction.operands)
    text = instruction.attributes.get("literal")
    if text is None and isinstance(instruction.raw, bytes):
        try:
            text = literal_text(instruction.raw, instruction.shape)
        except DecodeError:
            text = None
    return text or "{...}"


def _metadata(instruction: Instruction) -> str:
    parts = [f"op_name={quoted(instruction.op_name)}"] if instruction.op_name else []
    if frame := instruction.frame:
        parts.append(f"source_file={quoted(frame.file)} source_line={frame.line}")
    return " ".join(parts)


def _all_options(instruction: Instruction) -> Iterator[tuple[str, str]]:
    given = instruction.attributes
    if "tuple_index" in given:
        yield "index", str(given["tuple_index"])
    if instruction.opcode == "iota" and given.get("dimensions"):
        yield "iota_dimension", str(given["dimensions"][0])
    elif "dimensions" in given:
        yield "dimensions", braces(given["dimensions"])
    if "fusion_kind" in given:
        yield "kind", given["fusion_kind"]
    if "custom_call_target" in given:
        yield "custom_call_target", quoted(given["custom_call_target"])
    if dot := given.get("dot"):
        for side in ("lhs_batch", "lhs_contracting", "rhs_batch", "rhs_contracting"):
            if getattr(dot, side) or side.endswith("contracting"):
                yield f"{side}_dims", braces(getattr(dot, side))
    if aliasing := given.get("output_operand_aliasing"):
        pairs = (f"{braces(out)}: ({number}, {braces(at)})" for out, number, at in aliasing)
        yield "output_to_operand_aliasing", f"{{{', '.join(pairs)}}}"
    yield from options(instruction).items()
    yield from _calls(instruction)
    if "sharding" in given:
        yield "sharding", given["sharding"]
    if before := instruction.control_predecessors:
        yield "control-predecessors", f"{{{', '.join(f'%{each.name}' for each in before)}}}"


def _calls(instruction: Instruction) -> Iterator[tuple[str, str]]:
    names = [f"%{each.name}" for each in instruction.called]
    opcode = instruction.opcode
    if not names:
        return
    if opcode == "while":
        yield from (("condition", names[1]), ("body", names[0]))
    elif opcode == "select-and-scatter":
        yield from zip(("select", "scatter"), names, strict=False)
    elif opcode in ("conditional", "custom-call"):
        key = "branch_computations" if opcode == "conditional" else "called_computations"
        yield key, f"{{{', '.join(names)}}}"
    else:
        yield "calls" if opcode == "fusion" or opcode.startswith("async") else "to_apply", names[0]
