"""XLA's own descriptions of its messages, which the protobuf compiler embeds in its binaries."""

import mmap

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from jaxinspect._formats.proto import wire


class Descriptors:
    def __init__(self, binary, *names):
        """`names` are `.proto` files. Those that they import are found too."""
        self.pool, self._added = descriptor_pool.DescriptorPool(), set()
        with open(binary, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            for name in names:
                self._add(data, name)

    def _add(self, data, name):
        """A descriptor begins with its file's name and package, and ends before a zero byte."""
        if name in self._added:
            return
        start = end = data.find(wire.pack(1, name) + b"\x12")
        assert start >= 0, f"The binary has no {name}."
        number = 0
        while number != descriptor_pb2.FileDescriptorProto.SYNTAX_FIELD_NUMBER and data[end]:
            number, _, _, end = wire.field(data, end)
        for imported in descriptor_pb2.FileDescriptorProto.FromString(data[start:end]).dependency:
            self._add(data, imported)
        self.pool.AddSerializedFile(data[start:end])
        self._added.add(name)

    def message(self, name):
        return self.pool.FindMessageTypeByName(name)

    def new(self, message, /, **fields):
        return message_factory.GetMessageClass(self.message(message))(**fields)

    def enum(self, name):
        return {each.number: each.name for each in self.pool.FindEnumTypeByName(name).values}
