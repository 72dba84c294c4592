"""Programs whose events carry the id that they had in another process.

A CPU executable has its id built into its ops. One that is read back from the persistent cache, or
deserialized, gets a new id, but its events keep the old, which may be another program's here.
"""

from collections.abc import Collection, Iterable, Mapping, Set

from jaxinspect._formats.hlo.codes import function_name, module_of
from jaxinspect._formats.hlo.fingerprint import fingerprint
from jaxinspect._formats.trace.program_names import ProgramName
from jaxinspect._model.code import Code

_UNUSED_IDS = 2**39


def fitting(ops: Set[str], codes: Iterable[Code]) -> list[Code]:
    """The programs that have all these ops, each distinct one once."""
    found: dict[bytes, Code] = {}
    for code in codes:
        module = module_of(code)
        if module and ops <= {each.name for each in module.instructions()}:
            found.setdefault(fingerprint(code), code)
    return list(found.values())


def aliases(
    names: Iterable[ProgramName], ids: Mapping[ProgramName, int], taken: Collection[int | None]
) -> dict[tuple[int, str], int]:
    """As `RawTrace.aliases`. A program that was not found must not get another's id."""
    found, used = {}, {*taken, *ids.values()}
    for position, name in enumerate(names):
        if name.id is not None:
            own = ids.get(name, _UNUSED_IDS + position if name.id in used else name.id)
            used.add(own)
            if own != name.id:
                found[name.id, name.module] = own
    return found


def unclear_note(name: ProgramName) -> str:
    return (
        f"{function_name(name.module)} has only times: several programs of that name came from the "
        "persistent cache, and the trace doesn't say which one ran. Run once with the cache off."
    )
