"""`--steps A:B`: tracing only some calls of the user's step."""

from collections.abc import Mapping

from jaxinspect._capture.watchers import barrier
from jaxinspect._capture.watchers.tracer import Tracer


class StepWindow:
    """A step is a call of the first of the user's jitted functions to be called so often."""

    def __init__(self, steps: range, tracer: Tracer) -> None:
        self._steps, self._tracer = steps, tracer
        self._function: str | None = None

    def after_call(self, name: str, done: int) -> None:
        """`done` counts the calls of the function so far."""
        if done == self._steps.start and self._function is None:
            self._function = name
            self._tracer.start()
        elif done == self._steps.stop and self._tracer.running and self._function in (name, None):
            self._function = name
            barrier.wait_for_devices()
            self._tracer.stop()

    def note(self, counts: Mapping[str, int]) -> str | None:
        first = self._steps.start
        if not self._tracer.traces:
            return f"There are no times: no jitted function reached step {first:,}."
        if self._function is None:
            return None
        last = min(self._steps.stop, counts[self._function]) - 1
        return (
            f"Times and call counts cover steps {first:,} to {last:,}, "
            f"counted in calls of {self._function}."
        )
