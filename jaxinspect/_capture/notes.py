"""What is missing from a capture, and why."""

from collections.abc import Iterator
from contextlib import contextmanager

from jaxinspect._capture.jax_private.names import Moved
from jaxinspect._errors import Error, describe, tolerate


class Notes:
    def __init__(self) -> None:
        self.lines: list[str] = []

    def add(self, line: str) -> None:
        if line not in self.lines:
            self.lines.append(line)

    @contextmanager
    def attempt(self, missing: str) -> Iterator[None]:
        """Run one part of a capture. If it fails, say what is `missing` and let the rest go on."""
        try:
            yield
        except Moved as error:
            self.add(f"{missing}: {error}. A newer jaxinspect may support this JAX.")
        except Error as error:
            self.add(f"{missing}. {error}")
        except Exception as error:
            tolerate(error)
            self.add(f"{missing}: {describe(error)}")
