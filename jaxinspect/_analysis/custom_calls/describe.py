"""The description of any custom call."""

from jaxinspect._analysis.custom_calls.call import Call, Description
from jaxinspect._analysis.custom_calls.gpu_libraries import (
    describe_attention,
    describe_block_scaled_dot,
    describe_convolution,
    describe_cub,
    describe_gemm,
    describe_grouped_gemm,
    describe_lstm,
    describe_sparse,
    xla_library_name,
)
from jaxinspect._analysis.custom_calls.kernels import describe_helper, describe_kernel
from jaxinspect._analysis.custom_calls.registry import describe_registered
from jaxinspect._analysis.custom_calls.solvers import describe_solver, solver_name
from jaxinspect._model.hlo import Instruction

LIBRARIES = (
    describe_registered,
    describe_gemm,
    describe_grouped_gemm,
    describe_block_scaled_dot,
    describe_lstm,
    describe_solver,
    describe_convolution,
    describe_attention,
    describe_sparse,
    describe_cub,
    describe_kernel,
    describe_helper,
)
"""Each returns None for a target that is not its own."""


def describe(instruction: Instruction, platform: str | None = None) -> Description:
    """An unknown target keeps its config. So does a library's routine that is unknown, or whose
    operands don't fit it, and its name says whose it is."""
    call = Call(instruction, platform)
    for library in LIBRARIES:
        try:
            if found := library(call):
                return found
        except (LookupError, ValueError, TypeError, AttributeError, ArithmeticError, StopIteration):
            break
    home, routine = solver_name(call) or xla_library_name(call) or (None, None)
    return Description(home, routine, config=call.config)
