"""Protobuf message classes from one-line schemas, in a descriptor pool of our own.

A private pool cannot clash with TensorFlow's or XProf's copies of the same messages. Fields that
a schema leaves out are skipped by the parser.
"""

from collections.abc import Mapping
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
_SCALARS = {
    "bool": _Field.TYPE_BOOL,
    "bytes": _Field.TYPE_BYTES,
    "double": _Field.TYPE_DOUBLE,
    "float": _Field.TYPE_FLOAT,
    "int": _Field.TYPE_INT64,
    "str": _Field.TYPE_STRING,
    "uint": _Field.TYPE_UINT64,
}


def messages(schemas: Mapping[str, str]) -> dict[str, Any]:
    """A class for each schema, which lists fields as `name=number:type`.

    A type ends in `*` if the field repeats, and in `?` if its presence matters. An enum is an
    `int`, and a map is a repeated message with `key=1` and `value=2`.
    """
    file = descriptor_pb2.FileDescriptorProto(name="schema.proto", package="ji", syntax="proto3")
    for name, schema in schemas.items():
        message = file.message_type.add(name=name)
        for entry in schema.split():
            head, kind = entry.split(":")
            field_name, number = head.split("=")
            label = _Field.LABEL_REPEATED if kind.endswith("*") else _Field.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=int(number), label=label)
            if kind.endswith("?"):
                field.proto3_optional = True
                field.oneof_index = len(message.oneof_decl)
                message.oneof_decl.add(name=f"_{field_name}")
            kind = kind.rstrip("*?")
            if kind in _SCALARS:
                field.type = _SCALARS[kind]
            else:
                field.type, field.type_name = _Field.TYPE_MESSAGE, f".ji.{kind}"
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {
        name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"ji.{name}"))
        for name in schemas
    }
