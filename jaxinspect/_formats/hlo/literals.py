"""HLO protos without the values of their constants. Shapes and everything else stay."""

from jaxinspect._formats.proto.schema import messages

LARGE_BYTES = 1 << 16

_Module = messages(
    {
        "Module": "computations=3:Computation*",
        "Computation": "instructions=2:Instruction*",
        "Instruction": "literal=8:bytes",
    }
)["Module"]


def without_large_literals(proto: bytes, limit: int = LARGE_BYTES) -> bytes:
    """Drop the literals that take more than `limit` bytes. Unknown fields survive the rewrite."""
    if len(proto) <= limit:
        return bytes(proto)
    module = _Module.FromString(proto)
    large = [
        instruction
        for computation in module.computations
        for instruction in computation.instructions
        if len(instruction.literal) > limit
    ]
    for instruction in large:
        instruction.ClearField("literal")
    return bytes(module.SerializeToString() if large else proto)
