"""The libraries of models that we know."""

from jaxinspect._capture.frameworks.equinox import Equinox
from jaxinspect._capture.frameworks.framework import Framework
from jaxinspect._capture.frameworks.haiku import Haiku
from jaxinspect._capture.frameworks.linen import Linen
from jaxinspect._capture.frameworks.nnx import Nnx

FRAMEWORKS: tuple[Framework, ...] = (
    Nnx(),
    Equinox(),
    Linen(),
    Haiku(),
)


def imported() -> list[Framework]:
    return [each for each in FRAMEWORKS if each.library is not None]
