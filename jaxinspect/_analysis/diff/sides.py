"""What every table of a diff starts from: the two reports, with their programs and ops paired."""

from functools import cached_property

from jaxinspect._analysis.analysis import Analysis
from jaxinspect._analysis.diff.matching import (
    ComparedOp,
    Pair,
    compared_ops,
    match_ops,
    match_programs,
)
from jaxinspect._analysis.remembering import Remembering


class Sides(Remembering):
    def __init__(self, before: Analysis, after: Analysis) -> None:
        super().__init__()
        self.before, self.after = before, after
        self.pairs = match_programs(before, after)

    @cached_property
    def op_pairs(self) -> list[Pair[ComparedOp]]:
        old_ops, new_ops = compared_ops(self.before), compared_ops(self.after)
        return [
            pair
            for old, new in self.pairs
            for pair in match_ops(old_ops[old] if old else [], new_ops[new] if new else [])
        ]
