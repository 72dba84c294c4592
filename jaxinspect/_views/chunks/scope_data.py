"""The name scopes' totals, for the flame graph, and the innermost scope of each op."""

from jaxinspect._analysis.analysis import Analysis
from jaxinspect._analysis.hlo.scope_totals import ScopeTree, scope_trees
from jaxinspect._analysis.tables.ops import OPS
from jaxinspect._views.chunks.encoding import Columns, Value, column, columns


def scopes(analysis: Analysis) -> Value:
    ops = OPS.rows(analysis)
    apart, folded = scope_trees(analysis.programs, ops)
    return {
        "apart": _totals(apart),
        "folded": _totals(folded),
        "ops": {
            "program": column([op["program"] for op in ops]),
            "op": [op["op"] for op in ops],
            "apart": apart.of_op,
            "folded": folded.of_op,
        },
    }


def _totals(tree: ScopeTree) -> Columns:
    rows = [
        {
            "parent": scope.parent,
            "name": scope.name,
            "time_us": scope.time_us and round(scope.time_us, 4),
            "flops": scope.flops,
        }
        for scope in tree.scopes
    ]
    return columns(rows)
