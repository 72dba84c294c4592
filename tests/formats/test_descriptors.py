"""Our protobuf field numbers, types and enums, against the descriptors inside jaxlib."""

import ast
import zlib
from pathlib import Path

import jaxlib
import numpy as np
import pytest
from formats.descriptors import Descriptors
from google.protobuf.descriptor import FieldDescriptor as Field
from synthetic.nvidia import chain, steps

import jaxinspect
from jaxinspect._capture.target import install
from jaxinspect._formats.hlo import options
from jaxinspect._formats.hlo.from_proto import module_identity, split_hlo_proto
from jaxinspect._formats.hlo.schema import ALGORITHMS, DTYPES
from jaxinspect._formats.proto.schema import messages
from jaxinspect._formats.trace import xspace_writer
from jaxinspect._formats.trace.xspace import is_xspace, read_xspace
from jaxinspect._model.code import Code

XSPACE = "tensorflow.profiler.XSpace"
ROOTS = {
    "Module": "xla.HloModuleProto",
    "Instruction": "xla.HloInstructionProto",
    "Constant": "xla.HloInstructionProto",
    "Options": "xla.HloInstructionProto",
    "Metadata": "xla.OpMetadata",
    "Shape": "xla.ShapeProto",
    "Sharding": "xla.OpSharding",
    "Assignment": "xla.BufferAssignmentProto",
    "Space": XSPACE,
    "Plane": "tensorflow.profiler.XPlane",
    "Profile": "tensorflow.tfprof.pprof.Profile",
}
"""XLA's message for each of ours that is parsed by itself. The others are reached from these."""

RENAMED = {
    "dtype": "element_type",
    "elements": "tuple_shapes tuple_shardings",
    "entries": "sequences map",
    "events": "event_metadata",
    "stat_names": "stat_metadata",
    "real": "double_value",
    "unsigned": "uint64_value",
    "signed": "int64_value",
    "data": "bytes_value",
    "text": "str str_value",
    "texts": "string_table",
    "values": "instruction_ids replica_ids dimensions",
    "aliases": "input_output_alias",
    "operand": "parameter_number",
    "partitions": "computation_count",
    "part": "sub_axis_info",
    "rhs_dilate": "window_dilation",
    "lhs_dilate": "base_dilation",
    "rhs_reversal": "window_reversal",
    "iota_groups": "iota_collective_device_list",
    "size": "num_devices_per_group",
}
"""XLA's names for those of our fields whose name is not simply a shorter one."""

REMOVED = {"DeviceList.iota"}
"""Fields that only older modules have."""
OTHER_SIGN = {"Stat.ref", "Label.key", "Label.text", "Function.name", "Function.file"}
"""A `ref` is looked up among signed keys, and an index into a list must not be negative."""

READS = {
    Field.TYPE_INT64: {Field.TYPE_INT32, Field.TYPE_ENUM},
    Field.TYPE_UINT64: {Field.TYPE_UINT32},
    Field.TYPE_BYTES: {Field.TYPE_STRING, Field.TYPE_MESSAGE},
}
"""What each of our types reads without loss, besides itself."""


@pytest.fixture(scope="module")
def xla():
    (binary,) = Path(jaxlib.__file__).parent.glob("libjax_common.*")
    profiler = [f"tsl/profiler/protobuf/{name}.proto" for name in ("xplane", "profile")]
    return Descriptors(binary, "xla/service/hlo.proto", *profiler)


def schemas_in(package):
    """The argument of each call of `messages`, so that a new schema is checked unasked."""
    for path in sorted(package.rglob("*.py")):
        text = path.read_text("utf-8")
        if "proto.schema import messages" in text:
            for node in ast.walk(ast.parse(text)):
                if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "messages":
                    yield path.name, ast.literal_eval(node.args[0])


def is_shortened(ours, theirs):
    """As `dims` is for `tile_assignment_dimensions`."""
    words = theirs.split("_")
    return all(any(w.startswith(each.removesuffix("s")) for w in words) for each in ours.split("_"))


def differences(ours, theirs, reached):
    if (ours.name, theirs.full_name) in reached:
        return
    reached.add((ours.name, theirs.full_name))
    for field in ours.fields:
        name, other = f"{ours.name}.{field.name}", theirs.fields_by_number.get(field.number)
        if other is None:
            if name not in REMOVED:
                yield f"{name}: {theirs.name} has no field {field.number}"
            continue
        renamed = other.name in RENAMED.get(field.name, "").split()
        namesake = theirs.fields_by_name.get(field.name, other)
        if not (renamed or is_shortened(field.name, other.name)) or namesake.number != field.number:
            yield f"{name}: field {field.number} is {other.name}"
        types = {field.type, *READS.get(field.type, ())}
        if name in OTHER_SIGN:
            types = {Field.TYPE_INT64, Field.TYPE_UINT64}
        if other.type not in types or field.is_repeated != other.is_repeated:
            yield f"{name}: {other.name} has another type"
        elif field.message_type:
            yield from differences(field.message_type, other.message_type, reached)


def faults(xla, schemas):
    reached, classes = set(), messages(schemas)
    for name in schemas.keys() & ROOTS.keys():
        yield from differences(classes[name].DESCRIPTOR, xla.message(ROOTS[name]), reached)
    yield from (f"{name}: not reached" for name in schemas.keys() - {ours for ours, _ in reached})


def test_every_schema_in_the_package_has_xlas_numbers_and_types(xla, project):
    found = list(schemas_in(project / "jaxinspect"))
    assert len(found) >= 7
    assert [(file, fault) for file, schemas in found for fault in faults(xla, schemas)] == []


@pytest.mark.parametrize(
    "schema", ["id=6:int", "id=500:int", "id=5:str", "id=5:int*", "id=5:uint", "name=2:bytes*"]
)
def test_a_wrong_field_is_noticed(xla, schema):
    assert list(faults(xla, {"Module": schema}))


def test_enums(xla):
    def named(enum, prefix=""):
        return {n: name.removeprefix(prefix).lower() for n, name in xla.enum(f"xla.{enum}").items()}

    assert (named("PrimitiveType") | {0: "invalid", 14: "opaque"}).items() <= DTYPES.items()
    assert named("PrecisionConfig.Algorithm", "ALG_").items() <= ALGORITHMS.items()
    for ours, theirs in [
        (options._PRECISIONS, named("PrecisionConfig.Precision")),
        (options._FFT_TYPES, named("FftType")),
        (options._TRANSPOSES, named("TriangularSolveOptions.Transpose")),
        (options._APIS, named("CustomCallApiVersion", "API_VERSION_")),
        (
            options._SHARDING_TYPES | {1: "maximal", 2: "tuple", 3: "other"},
            named("OpSharding.Type"),
        ),
    ]:
        assert {n: name.lower() for n, name in ours.items()}.items() <= theirs.items()
    assert named("HeapSimulatorTrace.Event.Kind") == {0: "alloc", 1: "free", 2: "share_with"}


# The rest is read or written straight on the wire, with no schema to compare.


def test_we_read_an_xspace_that_xlas_classes_wrote(xla):
    names = dict(enumerate(["signed", "unsigned", "real", "text", "data", "ref", "named"], 1))
    values = [
        {"int64_value": -3},
        {"uint64_value": 4},
        {"double_value": 5.0},
        {"str_value": "six"},
        {"bytes_value": b"seven"},
        {"ref_value": 7},
    ]
    stats = [{"metadata_id": number, **value} for number, value in enumerate(values, 1)]
    event = {"metadata_id": 9, "offset_ps": 20, "duration_ps": 30, "stats": stats}
    line = {"id": 8, "name": "raw", "display_name": "shown", "timestamp_ns": 1, "events": [event]}
    plane = {
        "id": 1,
        "name": "/device:GPU:0",
        "lines": [line],
        "event_metadata": {9: {"name": "kernel"}},
        "stat_metadata": {number: {"name": name} for number, name in names.items()},
    }
    space = xla.new(XSPACE, planes=[plane], errors=["e"], warnings=["w"], hostnames=["node"])
    assert is_xspace(space.SerializeToString())
    contents = read_xspace(space.SerializeToString())
    assert (contents.header.host, contents.header.warnings) == ("node", ("e", "w"))
    events = contents.planes[0].events
    assert (contents.planes[0].name, events.lanes) == ("/device:GPU:0", [(8, "shown")])
    assert (events.names[events.name[0]], *events.start_ps, *events.end_ps) == (
        "kernel",
        1020,
        1050,
    )
    assert [events.integers(stat)[0][0] for stat in ("signed", "unsigned", "real")] == [-3, 4, 5]
    texts = [events.texts(stat)[1] for stat in ("text", "data", "ref")]
    assert texts == [["six"], ["seven"], ["named"]]


def test_xlas_classes_read_an_xspace_that_we_wrote(xla):
    zero = np.zeros(1, np.int32)
    events = xspace_writer.EventColumns(
        *(["lane"], zero, ["kernel"], zero, np.array([20]), np.array([30])),
        texts={"hlo_op": (zero, ["dot"])},
        numbers={"correlation_id": np.array([5])},
    )
    written = xspace_writer.encode_plane(2, "/device:GPU:0", events, {"core_count": 132})
    module = xla.new("xla.HloModuleProto", name="jit_f")
    assignment = xla.new("xla.BufferAssignmentProto", buffer_allocations=[{"size": 64}])
    code = Code("f", module_name="jit_f", program_id=4, hlo_proto=module.SerializeToString())
    code.assignment_proto = assignment.SerializeToString()
    data = xspace_writer.with_modules(xspace_writer.encode_space([written], "node"), [code], {})

    space = xla.new(XSPACE).FromString(data)
    metadata, plane = space.planes
    assert (space.hostnames, plane.id, plane.name) == (["node"], 2, "/device:GPU:0")
    (line,), names = plane.lines, {n: each.name for n, each in plane.stat_metadata.items()}
    (event,) = line.events
    assert (line.name, plane.event_metadata[event.metadata_id].name) == ("lane", "kernel")
    assert (event.offset_ps, event.duration_ps) == (20, 30)
    stats = [*event.stats, *plane.stats]
    found = {names[each.metadata_id]: each.int64_value or names[each.ref_value] for each in stats}
    assert found == {"correlation_id": 5, "hlo_op": "dot", "core_count": 132}
    proto, number = metadata.event_metadata[4].stats
    assert (metadata.event_metadata[4].name, number.uint64_value) == ("jit_f(4)", 4)
    whole = xla.new("xla.HloProto", hlo_module=module, buffer_assignment=assignment)
    assert proto.bytes_value == whole.SerializeToString()


def test_the_traces_that_tests_make_up_are_ones_that_xla_could_write(xla):
    space = xla.new(XSPACE).FromString(steps(1, host="node").space.encode())
    size = space.ByteSize()
    space.DiscardUnknownFields()
    assert (space.ByteSize(), space.hostnames) == (size, ["node"])


def test_the_parts_of_an_hlo_proto(xla):
    module = xla.new("xla.HloModuleProto", name="jit_f", entry_computation_name="main", id=7)
    assignment = xla.new("xla.BufferAssignmentProto", buffer_allocations=[{"size": 64}])
    whole = xla.new("xla.HloProto", hlo_module=module, buffer_assignment=assignment)
    parts = module.SerializeToString(), assignment.SerializeToString()
    assert split_hlo_proto(whole.SerializeToString()) == parts
    assert module_identity(parts[0]) == ("jit_f", 7)


@pytest.mark.parametrize(
    "call",
    [
        {"kernel_call": {"kernel": {"kernel_name": "flash", "num_warps": 4}, "grid_0": 2}},
        {"autotuned_kernel_call": {"name": "flash", "configs": [{}]}},
    ],
    ids=["plain", "autotuned"],
)
def test_the_name_of_a_triton_kernel(tmp_path, call):
    binary = next(install.folder("cuda").glob("*/_triton.so"), None)
    if binary is None:
        pytest.skip("needs: jaxinspect install cuda")
    proto = Descriptors(binary, "jaxlib/gpu/triton.proto").new(
        "jax_triton.TritonAnyKernelCall", **call
    )
    escaped = "".join(f"\\{byte:03o}" for byte in zlib.compress(proto.SerializeToString()))
    text = chain("k@triton_kernel_call").replace('call", ', f'call", backend_config="{escaped}", ')
    (tmp_path / "module").write_text(text)
    assert jaxinspect.load(tmp_path / "module").custom_calls[0]["routine"] == "flash"
