"""Temporary changes to JAX, and the one way to take them back."""

from collections.abc import Callable
from typing import Any

from jaxinspect._capture.jax_private.names import Slot


class Patches:
    def __init__(self) -> None:
        self._undo: list[Callable[[], None]] = []

    def on_undo(self, action: Callable[[], None]) -> None:
        """Register `action` before making the change. It must be safe to run twice, or early."""
        self._undo.append(action)

    def wrap(self, slot: Slot, wrap: Callable[[Any], Any]) -> None:
        owner, name = slot
        original = getattr(owner, name)
        replacement = wrap(original)

        def restore() -> None:
            if getattr(owner, name, None) is replacement:
                setattr(owner, name, original)

        self.on_undo(restore)
        setattr(owner, name, replacement)

    def undo(self) -> None:
        """Newest first. An action stays listed until it is done, so an interrupt loses none."""
        while self._undo:
            try:
                self._undo[-1]()
            except Exception:
                self._undo.pop()
                raise
            self._undo.pop()
