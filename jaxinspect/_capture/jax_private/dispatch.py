"""The two paths by which JAX calls a compiled program, and the hooks on them."""

import inspect
import threading
from collections.abc import Callable, Mapping
from typing import Any

from jaxinspect._capture.jax_private.names import Slot, find, lacks, slot_of

_NO_LEVEL = "unset while jaxinspect looks for NaNs"


def execute_slot() -> Slot:
    """The method behind each call that misses the C++ fast path. Its object has the executable."""
    return slot_of("interpreters.pxla", "ExecuteReplicated.__call__")


def force_python_dispatch(
    wrap: Callable[[Slot, Callable[[Any], Any]], None],
    on_undo: Callable[[Callable[[], None]], None],
) -> None:
    """Send this thread's calls down the Python path, and leave the C++ cache's entries as they are.

    The optimization level is in the key of that cache, but not in those of the compile caches. So
    it gets a value that no entry has, except while compile options are being made from it.
    """
    level, thread = find("config", "optimization_level"), threading.get_ident()
    real = level.get_local()

    def with_real_level(original: Callable[..., Any]) -> Callable[..., Any]:
        def options(*args: Any, **kwargs: Any) -> Any:
            now = level.get_local()
            try:
                level.set_local(real if now is _NO_LEVEL else now)
                return original(*args, **kwargs)
            finally:
                level.set_local(now)

        return options

    def not_here(original: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *a, **k: None if threading.get_ident() == thread else original(*a, **k)

    wrap(slot_of("compiler", "get_compile_options"), with_real_level)
    wrap(slot_of("interpreters.pxla", "MeshExecutableFastpathData"), not_here)
    on_undo(lambda: level.set_local(real) if level.get_local() is _NO_LEVEL else None)
    level.set_local(_NO_LEVEL)


def post_hook_reset_slots() -> list[Slot]:
    """What JAX calls to overwrite the post hook. Every lowering does, through `debug_nans`."""
    return [
        slot_of("config", f"debug_{kind}._update_thread_local_hook") for kind in ("nans", "infs")
    ]


class PostHook:
    """This thread's hook after each call on the fast path: `(function, args, kwargs, output)`."""

    def __init__(self) -> None:
        self._state = getattr(find("api"), "_post_hook_state", None)
        self._old = None if self._state else find("lib", "jax_jit")
        if self._old is not None and not hasattr(self._old.thread_local_state(), "post_hook"):
            raise lacks("jax._src.api._post_hook_state")

    def get(self) -> Any:
        if self._old is not None:
            return self._old.thread_local_state().post_hook
        return self._state.get_local()  # type: ignore[union-attr]

    def set(self, hook: Any) -> None:
        if self._old is not None:
            self._old.thread_local_state().post_hook = hook
        else:
            self._state.set_local(hook)  # type: ignore[union-attr]

    def effective(self, local: Any) -> Callable[..., None] | None:
        """The hook that JAX would call if `local` were this thread's."""
        if callable(local):
            return local  # type: ignore[no-any-return]
        if self._old is not None:
            return self._old.global_state().post_hook  # type: ignore[no-any-return]
        return None if local is None else self._state.get_global()  # type: ignore[union-attr]


def plain_function(jitted: Any) -> Any:
    """What `jax.jit` wraps; None for the dispatchers of compiled and transformed functions."""
    return getattr(jitted, "_fun", None)


def name_of(function: Any) -> str:
    """The name that JAX gives a function's program."""
    return str(find("util", "fun_name")(function))


def dispatched_variants(jitted: Any) -> int:
    """For how many signatures a jitted function has been dispatched."""
    return int(jitted._cache_size())


def primitive_parameters(function: Any) -> Mapping[str, Any] | None:
    """The parameters of the primitive, if JAX made this function to run one eagerly."""
    if not getattr(function, "_apply_primitive", False):
        return None
    return dict(inspect.getclosurevars(function).nonlocals["params"])


def callback_slots() -> list[Slot]:
    """What compiled programs call, by name each time, for the callbacks that return something."""
    return [slot_of("callback", f"{kind}_callback_impl") for kind in ("pure", "io")]
