"""The `findings` table."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from jaxinspect._analysis.findings import (
    branches,
    compiling,
    donation,
    host,
    loops,
    matmuls,
    nan,
    promotion,
    remat,
    resharding,
)
from jaxinspect._analysis.findings.finding import Finding
from jaxinspect._analysis.tables.row import Row
from jaxinspect._errors import describe

if TYPE_CHECKING:
    from jaxinspect._analysis.analysis import Analysis

RULES: dict[str, Callable[["Analysis"], Iterable[Finding]]] = {
    "nan": nan.nan,
    "merge-matmuls": matmuls.merge_matmuls,
    "donate": donation.donate,
    "unused-donation": donation.unused_donation,
    "large-constant": compiling.large_constant,
    "recompile": compiling.recompile,
    "unrolled-loop": compiling.unrolled_loop,
    "callback-in-loop": loops.callback_in_loop,
    "copy-in-loop": loops.copy_in_loop,
    "dtype-promotion": promotion.dtype_promotion,
    "remat": remat.remat,
    "resharding": resharding.resharding,
    "vmap-cond": branches.vmap_cond,
    "eager-ops": host.eager_ops,
    "slow-dispatch": host.slow_dispatch,
    "host-sync": host.host_sync,
}


def finding_rows(analysis: "Analysis", notes: list[str]) -> list[Row]:
    """A NaN first, then by time, then by bytes. A rule that fails adds to `notes`."""
    found: list[tuple[str, Finding]] = []
    for rule, check in RULES.items():
        try:
            found += [(rule, each) for each in check(analysis)]
        except Exception as error:
            notes.append(f"Findings of the rule {rule} are missing: {describe(error)}")
    found.sort(key=lambda f: (f[0] != "nan", -(f[1].cost_us or 0), -(f[1].cost_bytes or 0)))
    rows: dict[object, Row] = {}
    for rule, each in found:
        # The programs of one function, for other shapes or for a target, share their advice.
        name = each.program.code.name if each.program else None
        rows.setdefault((rule, name, each.line or each.op), _row(analysis, rule, each))
    return list(rows.values())


def _row(analysis: "Analysis", rule: str, finding: Finding) -> Row:
    return {
        "rule": rule,
        "program": finding.program.key if finding.program else None,
        "op": finding.op,
        **analysis.place(*(finding.line or (None, None))),
        "message": finding.message,
        "fix": finding.fix,
        "cost_us": finding.cost_us,
        "cost_bytes": finding.cost_bytes,
        "evidence": finding.evidence,
    }
