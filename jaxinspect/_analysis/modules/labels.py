"""The layer and the phase of each instruction of one program."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from jaxinspect._analysis.hlo.arguments import arguments_of
from jaxinspect._analysis.hlo.static import Static
from jaxinspect._analysis.modules.flow import Flow, Node, flow_of
from jaxinspect._analysis.modules.phases import Phase, phases_of, stated_phase
from jaxinspect._analysis.modules.sites import Sites
from jaxinspect._model.code import Argument
from jaxinspect._model.hlo import Instruction
from jaxinspect._model.layers import (
    Progress,
    array_keys,
    common_prefix,
    inside_model,
    may_be_parameter,
    progress_after,
)
from jaxinspect._model.scopes import name_stack, named_path

_PRODUCTS = ("dot", "custom-call", "convolution")


class Label(NamedTuple):
    layer: str
    """Such as `blocks/1/up`. The whole program is the empty path."""
    phase: Phase


Shares = dict[Label, float]


def label_by_name(op_name: str) -> Label:
    """All that can be said without the HLO."""
    return Label("/".join(named_path(name_stack(op_name))), stated_phase(op_name) or "forward")


class Labels:
    def __init__(self, static: Static) -> None:
        self.inferred = bool(static.code.layer_sites)
        self.flow = flow_of(static.module) if static.module else Flow()
        self.argument_layers: dict[str, str] = {}
        """By path: the parameters, and the state that an optimizer keeps for each."""
        self.parameters: list[Argument] = []
        self._static = static
        self._phases = phases_of(self.flow.nodes)
        by_number = {each.parameter: each for each in arguments_of(static)}
        numbered = enumerate(self.flow.parameters)
        self._arguments = {node: by_number[n] for n, node in numbered if n in by_number}
        self._layers: dict[Node, str] = {}
        self._merged: dict[Node, dict[str, float]] = {}
        """For a product that XLA made of several layers' products: the share of each."""
        self._label_model()
        self._label_arguments()
        self._label_the_rest()
        self._inside: dict[Instruction, list[Node]] = defaultdict(list)
        for node in self.flow.nodes:
            for op in (*node.within, node.instruction):
                self._inside[op].append(node)
        self._shares: dict[Instruction, Shares] = {}

    def of_node(self, node: Node) -> Shares:
        layers = self._merged.get(node) or {self._layers[node]: 1.0}
        return {Label(layer, self._phases[node]): share for layer, share in layers.items()}

    def shares(self, op: Instruction) -> Shares:
        """How an op's time divides. More than one entry is an estimate."""
        if op not in self._shares:
            nodes = self._inside.get(op) or self._inside.get(self._stand_in(op), [])
            weights: Shares = defaultdict(float)
            for node in nodes:
                weight = self._static.costs.weight(node.instruction) if len(nodes) > 1 else 1.0
                for label, share in self.of_node(node).items():
                    weights[label] += weight * share
            total = sum(weights.values())
            shares = {label: weight / total for label, weight in weights.items()}
            self._shares[op] = shares or {label_by_name(op.op_name): 1.0}
        return self._shares[op]

    def of(self, op: Instruction) -> Label:
        """That of most of its work."""
        shares = self.shares(op)
        return max(shares, key=shares.__getitem__)

    def of_result(self, op: Instruction, index: tuple[int, ...]) -> Label:
        """That of the instruction which makes this result, since a fusion may begin in another."""
        last = op.called[0].root if op.opcode == "fusion" and op.called else op
        if last.opcode == "tuple" and index and index[0] < len(last.operands):
            last = last.operands[index[0]]
        while last not in self._inside and last.operands:
            last = last.operands[0]
        return self.of(last if last in self._inside else op)

    def _stand_in(self, op: Instruction) -> Instruction:
        """For an op that computes nothing, such as the end of a transfer."""
        if op.opcode.endswith("-done") and op.operands:
            return op.operands[0]
        return self._static.attribution.witness(op) or op

    def _label_model(self) -> None:
        """The instructions of the forward and backward passes that still have their metadata."""
        sites = Sites(self._static.code.layer_sites)
        progress = {
            node: Progress()
            if each.first_use is None
            else Progress(each.first_use, is_parameter=True)
            for node, each in self._arguments.items()
        }
        weights: dict[Node, list[Argument]] = {n: [each] for n, each in self._arguments.items()}
        for node in self.flow.nodes:
            op, phase = node.instruction, self._phases[node]
            if phase == "update":
                continue
            layer = None
            if self.inferred:
                known = [progress[each] for each in node.inputs if each in progress]
                own = progress_after(known, backward=phase == "backward")
                if known or phase == "backward":
                    progress[node] = own
                if own.is_parameter:
                    weights[node] = [
                        each for given in node.inputs for each in weights.get(given, ())
                    ]
                elif op.opcode in _PRODUCTS:
                    self._split_merged(node, weights)
                layer = sites.layer_of(op, own, backward=phase == "backward") if op.frame else None
            if layer or "/" in op.op_name:
                scope = (e for e in named_path(name_stack(op.op_name)) if not self._is_class(e))
                self._layers[node] = layer or "/".join(scope)

    def _is_class(self, scope: str) -> bool:
        return self.inferred and scope.startswith("eqx.")

    def _split_merged(self, node: Node, weights: dict[Node, list[Argument]]) -> None:
        for joined in (weights.get(each, ()) for each in node.inputs):
            sizes: dict[str, float] = defaultdict(float)
            for each in joined:
                sizes[each.layer or ""] += each.size_bytes or 1
            if len(sizes) > 1:
                self._merged[node] = {k: size / sum(sizes.values()) for k, size in sizes.items()}
                return

    def _label_arguments(self) -> None:
        if self.inferred:
            own = {
                each: each.layer for each in arguments_of(self._static) if each.layer is not None
            }
        else:
            own = dict(self._read_in_scopes())
        self.parameters = [each for each in own if each.trainable or not self.inferred]
        self.argument_layers = {each.path: layer for each, layer in own.items()}
        by_ending = {inside_model(array_keys(each.path)): layer for each, layer in own.items()}
        for node, argument in self._arguments.items():
            keys = array_keys(argument.path)
            endings = (by_ending.get(keys[start:]) for start in range(1, len(keys)))
            found = next((each for each in endings if each is not None), None)
            if (layer := self.argument_layers.get(argument.path, found)) is not None:
                self._layers[node] = self.argument_layers[argument.path] = layer

    def _read_in_scopes(self) -> Iterator[tuple[Argument, str]]:
        """A parameter belongs to the scope in which it first meets an activation."""
        unread = {
            n: a
            for n, a in self._arguments.items()
            if may_be_parameter(array_keys(a.path), a.shape)
        }
        source = {node: node for node in unread}
        for node in self.flow.nodes:
            read = [source[each] for each in node.inputs if each in source]
            if self._phases[node] != "forward" or not read:
                continue
            if all(each in source or each.instruction.shape.count == 1 for each in node.inputs):
                source[node] = read[0]  # Such as a cast, a gather, or a `scan`'s slice.
            else:
                layer = self._layers.get(node, "")
                yield from ((unread.pop(each), layer) for each in read if each in unread)

    def _label_the_rest(self) -> None:
        """The update goes with the arrays that it works on, and what XLA added with its reader."""
        layers = self._layers
        for node in reversed(self.flow.nodes):
            if node in layers:
                for each in node.inputs:
                    if each in self._phases and self._phases[each] != "update":
                        layers.setdefault(each, layers[node])
        for node in self.flow.nodes:
            if node not in layers:
                arrays = [e for e in node.inputs if e in layers and e.instruction.shape.count > 1]
                state = [each for each in arrays if each in self._arguments]
                paths = [layers[each].split("/") for each in state or arrays if layers[each]]
                layers[node] = "/".join(common_prefix(map(tuple, paths)))


def labels_of(static: Static) -> Labels:
    return static.remember(Labels)
