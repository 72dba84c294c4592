"""Every private JAX name that we use. JAX may move any of them, so each is looked up when needed.

Callers run inside `Notes.attempt`, which turns a failure here into a note on the report.
"""

import functools
import gc
import importlib
import inspect
import itertools
import os
import sys
import threading
import weakref
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from types import FrameType, ModuleType
from typing import Any

import jax
import numpy as np

JAX_SOURCE = os.path.join(os.path.dirname(jax.__file__), "")
OUR_SOURCE = os.path.join(os.path.dirname(os.path.dirname(__file__)), "")
VERSION: tuple[int, ...] = jax.__version_info__

Slot = tuple[Any, str]
"""An object and the name of one of its attributes."""


class Moved(Exception):
    """This version of JAX lacks a private name that we rely on."""


def find(module: str, path: str = "") -> Any:
    try:
        found = importlib.import_module(f"jax._src.{module}")
        for name in filter(None, path.split(".")):
            found = getattr(found, name)
    except (ImportError, AttributeError) as error:
        name = f"jax._src.{module}.{path}".rstrip(".")
        raise Moved(f"JAX {jax.__version__} has no {name}") from error
    return found


def _slot(module: str, path: str) -> Slot:
    find(module, path)
    owner, _, name = path.rpartition(".")
    return find(module, owner), name


@functools.cache
def hide_our_frames() -> None:
    """Keep our frames out of source locations and of the tracebacks that JAX filters."""
    find("source_info_util", "register_exclusion")(OUR_SOURCE)
    find("traceback_util", "register_exclusion")(OUR_SOURCE)


# Backends


def clients() -> list[Any]:
    """The backends that are up. Asking must not start one: the cell may still configure it."""
    return list(dict.fromkeys(find("xla_bridge", "_backends").values()))


def platform_of(client: Any) -> str:
    if client.platform != "gpu":
        return str(client.platform)
    return "rocm" if "rocm" in client.platform_version.lower() else "cuda"


def process() -> tuple[int, int]:
    """This process's index under `jax.distributed`, and the number of processes."""
    state = find("distributed", "global_state")
    return state.process_id, state.num_processes or 1


def wait_for_effects() -> None:
    find("dispatch", "runtime_tokens").block_until_ready()


def is_tracing() -> bool:
    core = find("core")
    clean = getattr(core, "trace_state_clean", None) or core.trace_ctx.is_top_level
    return not clean()


def array_type() -> type:
    return find("lib", "xla_client.ArrayImpl")  # type: ignore[no-any-return]


# The profiler


def profiler_session_slot() -> Slot:
    return _slot("lib", "_profiler.ProfilerSession")


@contextmanager
def without_tensorflow_hook() -> Iterator[None]:
    """Older profilers import TensorFlow to set a flag in it, and log an error if it is missing."""
    names = ("tensorflow", "tensorflow.python.profiler.trace")
    if VERSION >= (0, 10) or any(name in sys.modules for name in names):
        yield
        return
    try:
        sys.modules.update({name: ModuleType(name) for name in names})
        yield
    finally:
        for name in names:
            sys.modules.pop(name, None)


def profiler_is_busy() -> bool:
    return bool(find("lib", "_profiler.TraceMe.is_enabled")())


# Monitoring

STAGE_EVENTS = {
    "/jax/core/compile/jaxpr_trace_duration": "trace",
    "/jax/core/compile/jaxpr_to_mlir_module_duration": "lower",
    "/jax/core/compile/backend_compile_duration": "compile",
}
CACHE_HIT_EVENT = "/jax/compilation_cache/cache_hits"


def listener_lists() -> tuple[list[Any], list[Any], list[Any]]:
    """Listeners for the start of a stage, for its end, and for plain events."""
    names = ("_scalar_listeners", "_event_time_span_listeners", "_event_listeners")
    started, ended, plain = (find("monitoring", name) for name in names)
    return started, ended, plain


def persistent_cache_is_on() -> bool:
    if not find("config", "enable_compilation_cache").value:
        return False
    return bool(find("config", "compilation_cache_dir").value)


def persistent_cache_takes_callbacks() -> bool:
    return "host_callbacks" not in find("compiler", "_cache_write").__code__.co_varnames


def persistent_cache_min_seconds() -> float:
    return float(find("config", "persistent_cache_min_compile_time_secs").value)


def settings() -> dict[str, str]:
    """The configuration that JAX's compilation caches depend on."""
    config = find("config")
    values = dict(jax.config.values)
    if hasattr(config, "trace_context_names"):
        values = {name: values[name] for name in config.trace_context_names() if name in values}
    else:
        keys = ("x64", "promotion", "precision", "default_device", "threefry", "shardy", "jvp")
        values = {name: value for name, value in values.items() if any(k in name for k in keys)}
        values["jax_enable_x64"] = config.enable_x64.value
    values["the context mesh"] = find("mesh", "get_abstract_mesh")()
    return {name: str(value) for name, value in values.items()}


# Calls


def execute_slot() -> Slot:
    """The method behind each call that misses the C++ fast path. Its object has the executable."""
    return _slot("interpreters.pxla", "ExecuteReplicated.__call__")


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

    wrap(_slot("compiler", "get_compile_options"), with_real_level)
    wrap(_slot("interpreters.pxla", "MeshExecutableFastpathData"), not_here)
    on_undo(lambda: level.set_local(real) if level.get_local() is _NO_LEVEL else None)
    level.set_local(_NO_LEVEL)


_NO_LEVEL = "unset while jaxinspect looks for NaNs"


def post_hook_reset_slots() -> list[Slot]:
    """What JAX calls to overwrite the post hook. Every lowering does, through `debug_nans`."""
    return [_slot("config", f"debug_{kind}._update_thread_local_hook") for kind in ("nans", "infs")]


class PostHook:
    """This thread's hook after each call on the fast path: `(function, args, kwargs, output)`."""

    def __init__(self) -> None:
        self._state = getattr(find("api"), "_post_hook_state", None)
        self._old = None if self._state else find("lib", "jax_jit")
        if self._old is not None and not hasattr(self._old.thread_local_state(), "post_hook"):
            raise Moved(f"JAX {jax.__version__} has no jax._src.api._post_hook_state")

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


def variants(jitted: Any) -> int:
    """For how many signatures a jitted function has been dispatched."""
    return int(jitted._cache_size())


def primitive_parameters(function: Any) -> Mapping[str, Any] | None:
    """The parameters of the primitive, if JAX made this function to run one eagerly."""
    if not getattr(function, "_apply_primitive", False):
        return None
    return dict(inspect.getclosurevars(function).nonlocals["params"])


@dataclass
class Stack:
    """What JAX's own frames hold while it traces, lowers, compiles or dispatches."""

    function: Any = None
    statics: dict[str, Any] | None = None
    in_tree: Any = None
    jaxpr: Any = None
    computation: Any = None
    module: Any = None
    executable: Any = None
    transformed: bool = False
    """The program is what `grad` or `vmap` made of a jitted function."""


def read_stack(frame: FrameType | None) -> Stack:
    """Reading the frames that called a listener needs no patch, so tracebacks stay as they are."""
    found = Stack()
    while frame is not None and frame.f_code.co_filename.startswith((JAX_SOURCE, OUR_SOURCE)):
        name = frame.f_code.co_name
        if name == "_cached_compilation":
            found.executable = frame.f_locals.get("xla_executable")
            found.module = frame.f_locals.get("computation")
        elif name == "from_hlo" and found.module is None:
            found.executable = frame.f_locals.get("compiled")
            found.module = frame.f_locals.get("hlo")
        elif name == "compile" and hasattr(frame.f_locals.get("self"), "compile_args"):
            found.computation = frame.f_locals["self"]
        elif name == "__call__" and hasattr(frame.f_locals.get("self"), "runtime_executable"):
            found.executable = frame.f_locals["self"].runtime_executable()
        elif name in ("_pjit_lower", "_pjit_call_impl_python"):
            found.jaxpr = frame.f_locals.get("jaxpr")
        elif name == "_pjit_call_impl":
            found.jaxpr, found.transformed = frame.f_locals.get("jaxpr"), True
            break
        elif name in ("_run_python_pjit", "_python_pjit_helper"):
            found.in_tree = getattr(frame.f_locals.get("p"), "in_tree", None)
        elif name in ("cache_miss", "_infer_params"):
            _read_call(frame.f_locals, found)
            break
        frame = frame.f_back
    return found


def _read_call(names: Mapping[str, Any], found: Stack) -> None:
    info = names.get("jit_info") or names.get("ji")
    if info is None:
        return
    args, kwargs = names["args"], names["kwargs"]
    found.function = names["fun"]
    found.statics = {name: kwargs[name] for name in info.static_argnames if name in kwargs}
    found.statics |= {name: args[at] for at, name in _static_places(info, len(args))}


def _static_places(info: Any, count: int) -> list[tuple[int, str]]:
    """The position and the name of each static argument among `count` positional ones."""
    names = list(info.fun_signature.parameters) if info.fun_signature else []
    places = sorted({at % count for at in info.static_argnums if -count <= at < count})
    return [(at, names[at] if at < len(names) else f"args[{at}]") for at in places]


def cached_calls(jaxprs: Collection[int]) -> dict[int, tuple[Stack, dict[str, str]]]:
    """By the `id` of its jaxpr: a call that we did not see, and the settings that differed then.

    JAX's tracing cache shows the garbage collector its keys, as in `cached_lowerings`.
    """
    config, found, latest = find("config"), {}, dict[str, Any]()
    now = config.trace_context()
    names = config.trace_context_names() if hasattr(config, "trace_context_names") else ()
    for item in gc.get_referents(find("pjit", "_infer_params_cached")):
        parts = (
            item if type(item) is tuple and item and hasattr(item[0], "fun_signature") else [item]
        )
        latest |= {type(each).__name__: each for each in parts}
        if type(item) is tuple and len(item) == len(now) and not hasattr(item[0], "dtype"):
            latest["context"] = item
        params = getattr(item, "pjit_params", None)
        if params is None or id(params.params["jaxpr"]) not in jaxprs:
            continue
        signature, tree = latest["ArgumentSignature"], params.in_tree
        values, keywords = list(signature.static_args), list(signature.static_arg_names)
        count = len(tree.children()[0].children()) + len(values) - len(keywords)
        positional = [name for _, name in _static_places(latest["PjitInfo"], count)]
        statics = dict(zip([*positional, *keywords], values, strict=True))
        settings = zip(names, latest["context"], now, strict=False)
        found[id(params.params["jaxpr"])] = (
            Stack(latest["ReferenceType"](), statics, tree),
            {name: str(then) for name, then, value in settings if then != value},
        )
    return found


# Lowerings


@dataclass
class Lowering:
    """A jaxpr and what JAX lowered it to. Either may be gone."""

    jaxpr: Any
    computation: Any

    @property
    def executable(self) -> Any:
        return getattr(self.computation._executable, "xla_executable", None)

    @property
    def module(self) -> Any:
        return self.computation._hlo

    @property
    def debug_info(self) -> Any:
        return self.computation.compile_args["all_args_info"].debug_info

    @property
    def name(self) -> str:
        return function_name(self.computation._name)

    @property
    def host_callbacks(self) -> Sequence[Any]:
        return self.computation.compile_args["host_callbacks"]  # type: ignore[no-any-return]

    @property
    def effects(self) -> tuple[Sequence[Any], Sequence[Any]]:
        """Ordered and unordered. Each ordered one puts a token before the parameters."""
        details = self.computation.compile_args
        return details["ordered_effects"], details["unordered_effects"]

    @property
    def devices(self) -> int:
        return int(self.computation.compile_args["num_devices"])

    @property
    def constants_bytes(self) -> int:
        """Of the arrays that the function closed over."""
        constants = () if self.jaxpr is None else opened(self.jaxpr)[1]
        return sum(getattr(each, "nbytes", 0) for each in constants)

    @property
    def hoisted(self) -> int:
        """Newer JAX passes closed-over arrays as this many arguments, before the others."""
        return len(getattr(self.computation, "const_args", ()))

    def inputs(self) -> list["Operand"]:
        details = self.computation.compile_args
        compiled = self.computation._executable
        avals = details["all_args_info"].in_avals
        names = self.debug_info.arg_names or ()
        kept = {index: place for place, index in enumerate(sorted(details["kept_var_idx"]))}
        operands = []
        for index, aval in enumerate(avals):
            path = names[index] if len(names) == len(avals) and names[index] else f"args[{index}]"
            path = f"closure[{index}]" if index < self.hoisted else path
            operand = Operand(path, aval, kept.get(index))
            if (place := operand.place) is not None:
                operand.requested = _specified(details["in_shardings"][place])
                operand.sharding = compiled._in_shardings[place] if compiled else operand.requested
                operand.donated = bool(self.computation._donated_invars[place])
            operands.append(operand)
        return operands

    def outputs(self) -> list["Operand"]:
        details = self.computation.compile_args
        compiled = self.computation._executable
        avals = details["global_out_avals"]
        info = self.jaxpr.jaxpr.debug_info if self.jaxpr is not None else self.debug_info
        names = info.result_paths if isinstance(info.result_paths, tuple) else ()
        shardings = compiled._out_shardings if compiled else details["out_shardings"]
        return [
            Operand(
                names[index] if len(names) == len(avals) and names[index] else f"result[{index}]",
                aval,
                index,
                sharding=_specified(shardings[index]),
            )
            for index, aval in enumerate(avals)
        ]


@dataclass
class Operand:
    path: str
    aval: Any
    place: int | None
    """Among those that were not pruned."""
    sharding: Any = None
    requested: Any = None
    """The sharding that the argument came with; None if it was not committed to a device."""
    donated: bool = False


def _specified(sharding: Any) -> Any:
    return sharding if isinstance(sharding, jax.sharding.Sharding) else None


def function_name(module_name: str) -> str:
    """`train_step` from `jit(train_step)` or `jit_train_step`."""
    for api in ("jit", "pjit", "pmap"):
        if module_name.startswith(f"{api}(") and module_name.endswith(")"):
            return module_name[len(api) + 1 : -1]
        if module_name.startswith(f"{api}_"):
            return module_name[len(api) + 1 :]
    return module_name


def pmapped_name(jaxpr: Any) -> str | None:
    """Newer `pmap` names every program `_fun`. The frames inside it still know the function."""
    if "pmap.py" not in (opened(jaxpr)[0].debug_info.func_src_info or ""):
        return None
    for each in all_jaxprs(jaxpr):
        for equation in opened(each)[0].eqns:
            frames = equation.source_info.traceback.frames if equation.source_info.traceback else ()
            inside = itertools.takewhile(lambda f: not f.file_name.endswith("pmap.py"), frames)
            if names := [f.function_name for f in inside if not f.file_name.startswith(JAX_SOURCE)]:
                return str(names[-1].rpartition(".")[2])
    return None


def cached_lowerings() -> Iterator[Lowering]:
    """What JAX's lowering cache holds.

    It has no method that lists values, but it shows the garbage collector each entry as the weak
    reference to the jaxpr, the rest of the key, and the value. That takes microseconds, where a
    scan of the heap takes tens of milliseconds.
    """
    kind = find("interpreters.pxla", "MeshComputation")
    jaxpr = None
    for item in gc.get_referents(find("pjit", "_pjit_lower")):
        if isinstance(item, weakref.ref):
            jaxpr = item()
        elif isinstance(item, kind):
            yield Lowering(jaxpr, item)


def lowering_of(lowered: Any, jaxpr: Any) -> Lowering:
    """From a `jax.stages.Lowered`."""
    return Lowering(jaxpr, lowered._lowering)


def hlo_proto_of(module: Any) -> bytes:
    """A StableHLO module as an unoptimized HloModuleProto."""
    convert = find("lib", "_jax.mlir.mlir_module_to_xla_computation")
    return bytes(
        convert(bytecode_of(module), use_tuple_args=False).as_serialized_hlo_module_proto()
    )


def physical_aval(aval: Any) -> Any:
    """A PRNG key as the integers that hold it."""
    return find("core", "physical_aval")(aval)


def is_jaxpr(value: Any) -> bool:
    return type(value).__name__ in ("Jaxpr", "ClosedJaxpr")


def python_frames(source_info: Any) -> Iterator[tuple[str, int]]:
    """(file, line) of the frames that made an equation, innermost first."""
    if source_info.traceback is not None:
        yield from ((each.file_name, each.line_num) for each in source_info.traceback.frames)


def made_by_cond(frames: Sequence[tuple[str, int]]) -> bool:
    """Whether an equation with these frames is the work of `cond` itself, not of a branch."""
    inner = itertools.takewhile(lambda each: each[0].startswith(JAX_SOURCE), frames)
    return any(file.endswith("conditionals.py") for file, _ in inner)


def nested_jaxprs(equation: Any) -> Iterator[Any]:
    """The jaxprs among an equation's parameters, closed or not."""
    for value in equation.params.values():
        for item in value if isinstance(value, tuple) else (value,):
            if is_jaxpr(item):
                yield item


def opened(jaxpr: Any) -> tuple[Any, Sequence[Any]]:
    """A jaxpr, closed or not, as its open form and its constants."""
    return getattr(jaxpr, "jaxpr", jaxpr), getattr(jaxpr, "consts", ())


def all_jaxprs(jaxpr: Any) -> Iterator[Any]:
    """A jaxpr and those inside it, each once."""
    seen, pending = {id(jaxpr)}, [jaxpr]
    while pending:
        yield (current := pending.pop())
        for equation in opened(current)[0].eqns:
            for inner in nested_jaxprs(equation):
                if id(inner) not in seen:
                    seen.add(id(inner))
                    pending.append(inner)


def failed_equation(error: BaseException) -> list[tuple[str, int]]:
    """The frames that made the equation which JAX was lowering when it raised."""
    frames: list[tuple[str, int]] = []
    traceback = error.__traceback__
    while traceback is not None:
        frame = traceback.tb_frame
        if frame.f_code.co_name == "jaxpr_subcomp" and "eqn" in frame.f_locals:
            frames[:0] = python_frames(frame.f_locals["eqn"].source_info)
        traceback = traceback.tb_next
    return frames


def ffi_call_frames(jaxpr: Any, target: str) -> Iterator[tuple[str, int]]:
    for each in all_jaxprs(jaxpr):
        for equation in opened(each)[0].eqns:
            if equation.params.get("target_name") == target:
                yield from python_frames(equation.source_info)


# Replaying a jaxpr

CALLBACK_PRIMITIVES = ("pure_callback", "io_callback", "debug_callback", "debug_print")


def callback_slots() -> list[Slot]:
    """What compiled programs call, by name each time, for the callbacks that return something."""
    return [_slot("callback", f"{kind}_callback_impl") for kind in ("pure", "io")]


def bind(equation: Any, args: Sequence[Any]) -> list[Any]:
    primitive = equation.primitive
    given = primitive.get_bind_params(equation.params)
    functions, params = given if isinstance(given, tuple) else ((), given)
    with equation.ctx.manager:
        result = primitive.bind(*functions, *args, **params)
    return list(result) if primitive.multiple_results else [result]


def evaluate(jaxpr: Any, args: Sequence[Any]) -> list[Any]:
    return list(find("core", "eval_jaxpr")(*opened(jaxpr), *args))


def has_outer_effects(equation: Any) -> bool:
    """Collectives count as effects too, but they change nothing outside the program."""
    return any(type(effect).__name__ != "NamedAxisEffect" for effect in equation.effects)


def scan_sizes(equation: Any) -> tuple[int, int]:
    """How many of a scan's inputs are constant, and how many are carried."""
    params = equation.params
    if "num_consts" in params:
        return params["num_consts"], params["num_carry"]
    fixed, carried, _ = params["ft_in"].update(equation.invars).unpack()
    return len(list(fixed)), len(list(carried))


def is_jax_own(jaxpr: Any) -> bool:
    """Whether it is of a function such as `jnp.where`, or of one eager primitive."""
    return f" at {JAX_SOURCE}" in (opened(jaxpr)[0].debug_info.func_src_info or "")


def current_source() -> tuple[list[tuple[str, int]], str]:
    """The frames and the name stack of what runs now. A backward pass has its forward op's."""
    source = find("source_info_util", "current")()
    return list(python_frames(source)), str(source.name_stack)


def is_key(dtype: Any) -> bool:
    """Or another type that NumPy cannot hold."""
    return bool(jax.numpy.issubdtype(dtype, jax.dtypes.extended))


def copy_of(array: Any) -> Any:
    """With no program, so that the trace and the caches do not see it."""
    if is_key(array.dtype):
        return type(array)(array._impl, copy_of(array._base_array))
    host = np.array(array)
    return jax.device_put(host, array.sharding) if array.committed else jax.device_put(host)


def replay_settings() -> AbstractContextManager[None]:
    """For another thread: this one's precision, no NaN checks, and no writes to the disk cache."""
    config = find("config")
    x64 = config.enable_x64.value

    @contextmanager
    def applied() -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(config.enable_x64(x64))
            stack.enter_context(config.debug_nans(False))
            stack.enter_context(config.debug_infs(False))
            stack.enter_context(config.log_compiles(False))
            stack.enter_context(config.persistent_cache_min_compile_time_secs(1e9))
            stack.enter_context(jax.transfer_guard("allow"))
            yield

    return applied()


# Compiling outside JAX's caches


def compile_options(devices: Sequence[Any], *, replicas: bool = False, **overrides: Any) -> Any:
    shape = (len(devices), 1) if replicas else (1, len(devices))
    ids = np.array([device.id for device in devices]).reshape(shape)
    build = find("compiler", "get_compile_options")
    return build(*shape, device_assignment=ids, env_options_overrides=overrides)


def compile_settings() -> dict[str, Any]:
    """The settings that `compile_options` reads, for another process to copy."""
    names = ("jax_use_shardy_partitioner", "jax_optimization_level", "jax_memory_fitting_level")
    return {name: jax.config.values[name] for name in names if name in jax.config.values}


def apply_settings(values: Mapping[str, Any]) -> None:
    for name, value in values.items():
        find("config", "config").update(name, value)


def option_values(lowering: Lowering, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """What JAX compiles this lowering with, as plain data for `options_from`."""
    details = lowering.computation.compile_args
    inputs, outputs = find("interpreters.pxla", "get_prop_to_input_output")(
        details["in_shardings"], details["out_shardings"], len(details["ordered_effects"])
    )
    return {
        "overrides": {**dict(lowering.computation._compiler_options_kvs), **overrides},
        "tupled": details["tuple_args"],
        "free_inputs": list(map(bool, inputs)),
        "free_outputs": list(map(bool, outputs)),
    }


def options_from(values: Mapping[str, Any], devices: Sequence[Any]) -> Any:
    options = compile_options(devices, **values["overrides"])
    options.parameter_is_tupled_arguments = values["tupled"]
    build = options.executable_build_options
    build.allow_spmd_sharding_propagation_to_parameters = values["free_inputs"]
    build.allow_spmd_sharding_propagation_to_output = values["free_outputs"]
    return options


def bytecode_of(module: Any) -> bytes:
    return bytes(find("interpreters.mlir", "module_to_bytecode")(module))


def compile_privately(
    module: Any, devices: Sequence[Any], options: Any, callbacks: Sequence[Any] = ()
) -> Any:
    device_list = find("lib", "xla_client.DeviceList")(tuple(devices))
    extra = {"host_callbacks": list(callbacks)} if callbacks else {}
    load = functools.partial(devices[0].client.compile_and_load, **extra)
    try:
        return load(module, device_list, options)
    except TypeError:  # Older JAX takes only bytecode.
        return load(bytecode_of(module), device_list, options)


def compile_again(lowering: Lowering, devices: Sequence[Any], **overrides: Any) -> None:
    """As JAX compiled it but for these options, for what XLA dumps or traces on the way."""
    options = options_from(option_values(lowering, overrides), devices)
    compile_privately(lowering.module, devices, options, lowering.host_callbacks)


def compile_without_loading(bytecode: bytes, devices: Sequence[Any], options: Any) -> Any:
    device_list = find("lib", "xla_client.DeviceList")(tuple(devices))
    with find("interpreters.mlir", "make_ir_context")():
        module = find("interpreters.mlir", "ir.Module").parse(bytecode)
    try:
        return devices[0].client.compile(module, device_list, options)
    except TypeError:
        return devices[0].client.compile(bytecode, device_list, options)


# Lowering for another platform


def lowering_backend_slot() -> Slot:
    return _slot("interpreters.mlir", "ModuleContext.get_backend")


def needs_devices_slot() -> Slot:
    return _slot("dispatch", "jaxpr_has_prim_requiring_devices")


def on_abstract_device(kind: str, platform: str) -> AbstractContextManager[None]:
    """Newer Pallas asks, while it is traced and lowered, which device it is for."""
    mesh = find("mesh")
    device = mesh.AbstractDevice(kind, None, platform)
    now = mesh.get_abstract_mesh()
    with_device = mesh.AbstractMesh(
        now.axis_sizes, now.axis_names, now.axis_types, abstract_device=device
    )
    return mesh.use_abstract_mesh(with_device)  # type: ignore[no-any-return]


def relowering(lowering: Lowering, platform: str) -> Callable[[], Lowering]:
    """A function that lowers the same jaxpr, shardings and donation for `platform`."""
    details = lowering.computation.compile_args
    operands = lowering.inputs()[lowering.hoisted :]
    unspecified = find("sharding_impls", "UNSPECIFIED")
    results = len(lowering.jaxpr.out_avals)

    def lower() -> Lowering:
        computation = find("interpreters.pxla", "lower_sharding_computation")(
            lowering.jaxpr,
            "jit",
            lowering.name,
            tuple(each.requested or unspecified for each in operands),
            tuple(details["out_shardings"][:results]),
            (None,) * len(operands),
            (None,) * results,
            tuple(each.donated for each in operands),
            keep_unused=all(each.place is not None for each in operands),
            context_mesh=details["context_mesh"] or find("mesh", "empty_concrete_mesh"),
            compiler_options_kvs=lowering.computation._compiler_options_kvs,
            lowering_platforms=(platform,),
            lowering_parameters=find("interpreters.mlir", "LoweringParameters")(),
            pgle_profiler=None,
        )
        return Lowering(lowering.jaxpr, computation)

    return lower
