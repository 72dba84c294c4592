"""The CPU's executables, made to behave as those behind XLA's C API do.

`tests/target/test_plugin.py` checks both habits against the real CUDA plugin.
"""

import itertools
import types

import jax
from synthetic.xspace import field

_ids = itertools.count()


def imitate(monkeypatch):
    kind = type(jax.jit(lambda: 0).lower().compile().runtime_executable())
    modules, stats = kind.hlo_modules, kind.get_compiled_memory_stats

    def rebuilt(executable):
        (module,) = modules(executable)
        # Of a repeated field, the last value counts. Small ids collide with other programs'.
        proto = module.as_serialized_hlo_module_proto() + field(5, next(_ids) % 50)
        return [
            types.SimpleNamespace(
                name=module.name,
                to_string=module.to_string,
                as_serialized_hlo_module_proto=lambda: proto,
            )
        ]

    def without_assignment(executable):
        real = stats(executable)
        sizes = {name: getattr(real, name) for name in dir(real) if name.endswith("_in_bytes")}
        return types.SimpleNamespace(**sizes, serialized_buffer_assignment_proto=b"")

    monkeypatch.setattr(kind, "hlo_modules", rebuilt)
    monkeypatch.setattr(kind, "get_compiled_memory_stats", without_assignment)
