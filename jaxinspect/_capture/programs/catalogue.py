"""XLA's own list of its live modules, with the id that each one's trace events carry.

An executable cannot be asked for that id. Behind a plugin, as on every GPU and TPU,
`hlo_modules()` rebuilds the module with a new id on each call, and leaves out its buffer
assignment. But a profiler session embeds every live module with both. So we open an empty session
after the capture, and pair its modules with the executables by name and content.

The capture's own trace then needs no HLO, which would count against its budget.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import jax

from jaxinspect._capture.jax_private.lowerings import cached_lowerings
from jaxinspect._capture.jax_private.names import Moved
from jaxinspect._capture.jax_private.profiler import (
    profiler_is_busy,
    profiler_session_slot,
    without_tensorflow_hook,
)
from jaxinspect._capture.programs import executables
from jaxinspect._formats.hlo.from_proto import module_identity, split_hlo_proto
from jaxinspect._formats.proto.schema import messages
from jaxinspect._formats.trace.xspace import read_xspace
from jaxinspect._model.trace import EmbeddedModule

CONSTANTS_BYTES = 128 << 20
"""A session holds about four copies of every live module. Past this, we do without one."""

_Outline = messages(
    {
        "Module": "computations=3:Computation*",
        "Computation": "instructions=2:Instruction*",
        "Instruction": "name=1:bytes opcode=2:bytes shape=3:Shape",
        "Shape": "dtype=2:int dims=3:int* elements=4:Shape*",
    }
)["Module"]


class Catalogue:
    """Opens its session when it is first asked about an executable that it has not met."""

    def __init__(self, known: Sequence[EmbeddedModule] = ()) -> None:
        """`known` are modules that the capture's trace embedded after all."""
        self._known = known
        self._paired: dict[str, dict[int, EmbeddedModule]] = {}
        """By module name, and then by the `id` of the executable."""

    @cached_property
    def _modules(self) -> Sequence[EmbeddedModule]:
        return self._known or live_modules()

    def name_with(self, number: int) -> str:
        """For events that carry an id but no module name, as a TPU's may."""
        return next((each.name for each in self._modules if each.program_id == number), "")

    def module_of(self, executable: Any) -> EmbeddedModule | None:
        name = executables.module_name(executable)
        if name not in self._paired:
            self._paired[name] = self._pair(name)
        return self._paired[name].get(id(executable))

    def id_of(self, executable: Any) -> int | None:
        """The id that its events carry, unless another process compiled it."""
        facts = executables.facts(executable)
        if facts.trace_id is None:
            module = self.module_of(executable)
            facts.trace_id = module.program_id if module else _steady_id(executable)
        return facts.trace_id

    def _pair(self, name: str) -> dict[int, EmbeddedModule]:
        modules = [each for each in self._modules if each.name == name]
        namesakes = executables.named({name})[name][::-1] if modules else []
        described = [(each.client.platform, module_proto(each)) for each in namesakes]
        pairs = zip(namesakes, pair(described, modules), strict=True)
        return {id(executable): module for executable, module in pairs if module}


def live_modules() -> list[EmbeddedModule]:
    """Empty if another profiler is running, or if the modules hold large constants."""
    if profiler_is_busy() or _constants_bytes() > CONSTANTS_BYTES:
        return []
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = options.host_tracer_level = 0
    options.enable_hlo_proto = True
    with without_tensorflow_hook():
        data = getattr(*profiler_session_slot())(options).stop()
    return list(read_xspace(bytes(data)).modules())


def pair(
    described: Sequence[tuple[str, bytes]], modules: Iterable[EmbeddedModule]
) -> list[EmbeddedModule | None]:
    """For each (platform, HloModuleProto), oldest first, the embedded module that it is.

    Programs that differ only in a constant or in their source lines have the same outline. A
    platform numbers its modules as it makes them, so the oldest of those has the lowest id.
    """
    embedded: dict[bytes, list[EmbeddedModule]] = defaultdict(list)
    for module in sorted(modules, key=lambda each: each.program_id):
        embedded[_outline(split_hlo_proto(module.hlo_proto)[0])].append(module)
    alike: dict[bytes, list[int]] = defaultdict(list)
    for position, (_, proto) in enumerate(described):
        alike[_outline(proto)].append(position)
    found: dict[int, EmbeddedModule] = {}
    for outline, positions in alike.items():
        platforms = {described[position][0] for position in positions}
        if len(positions) == len(embedded[outline]) and len(platforms) == 1:
            found.update(zip(positions, embedded[outline], strict=True))
    return [found.get(position) for position in range(len(described))]


def module_proto(executable: Any) -> bytes:
    return bytes(executable.hlo_modules()[0].as_serialized_hlo_module_proto())


def _outline(proto: bytes) -> bytes:
    """A hash of the instructions' names, opcodes and shapes, which rebuilding leaves alone."""
    module = _Outline.FromString(proto)
    module.DiscardUnknownFields()
    instructions = (each for inside in module.computations for each in inside.instructions)
    return hashlib.sha256(b"".join(sorted(e.SerializeToString() for e in instructions))).digest()


def _steady_id(executable: Any) -> int | None:
    """Without a session: an id that is the same twice is the module's own, not a copy's."""
    first, second = (module_identity(module_proto(executable))[1] for _ in range(2))
    return first if first == second else None


def _constants_bytes() -> int:
    with suppress(Moved):
        return sum(each.constants_bytes for each in cached_lowerings())
    return 0
