"""Finding what a SavedModel would do besides arithmetic, before TensorFlow runs any of it.

A graph can call Python, and read or write any file. It does so as soon as it is loaded, since
restoring and initializing are part of it. So every node is examined. Two accesses are let through:
the restoring of the model's own variables, and their saving, where nothing can set that off.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tensorflow.core.framework.attr_value_pb2 import AttrValue
    from tensorflow.core.framework.function_pb2 import FunctionDef
    from tensorflow.core.framework.node_def_pb2 import NodeDef
    from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef

# Of the operations that TensorFlow marks as having side effects, those that stay in its memory.
_HARMLESS = (
    "Assert", "Case", "CheckNumerics", "DisableCopyOnRead", "If", "Multinomial", "ReadVariableOp",
    "ResourceGather", "ResourceGatherNd", "ResourceStridedSliceAssign", "RngReadAndSkip",
    "StatefulPartitionedCall", "TruncatedNormal", "VarHandleOp", "VarIsInitializedOp", "Variable",
    "VariableShape", "VariableV2", "While",
)  # fmt: skip
_HARMLESS_FAMILIES = ("Assign", "Random", "ResourceApply", "ResourceScatter", "TensorArray")
# These run code or name a file in an attribute, and not all of them are marked.
_RUNS_PYTHON = ("PyFunc", "EagerPyFunc")
_UNMARKED = ("Abort", "Debug", "ImmutableConst")
_SAVING = ("MergeV2Checkpoints", "SaveV2", "ShardedFilename", "StaticRegexFullMatch", "StringJoin")


def _hazard_of(operation: str) -> str | None:
    import tensorflow as tf
    from tensorflow.python.framework import op_def_registry

    definition = op_def_registry.get(operation)
    if definition is None:
        return "is not part of the installed TensorFlow"
    if operation.startswith(_RUNS_PYTHON):
        return "runs Python code"
    if operation == "XlaCallModule":
        return "holds compiled code"
    # The name of a file is always such an input.
    if any(each.type == tf.string.as_datatype_enum for each in definition.input_arg):
        return "works on files or text"
    is_harmless = operation in _HARMLESS or operation.startswith(_HARMLESS_FAMILIES)
    if operation.startswith(_UNMARKED) or (definition.is_stateful and not is_harmless):
        return "has effects beyond the model's variables"
    return None


def _node_name(tensor: str) -> str:
    return tensor.removeprefix("^").partition(":")[0]


def _functions_in(attributes: Iterable[AttrValue]) -> Iterator[str]:
    for attribute in attributes:
        for function in (attribute.func, *attribute.list.func):
            yield function.name
            yield from _functions_in(function.attr.values())


class _Model:
    def __init__(self, meta_graph: MetaGraphDef) -> None:
        self._meta_graph, graph = meta_graph, meta_graph.graph_def
        self._nodes = {node.name: node for node in graph.node}
        self._functions = {each.signature.name: each for each in graph.library.function}
        if len(self._nodes) + len(self._functions) < len(graph.node) + len(graph.library.function):
            raise ValueError("two of its nodes or functions have the same name")

    def _callees(self, node: NodeDef) -> set[str]:
        return {node.op, *_functions_in(node.attr.values())} & self._functions.keys()

    def _behind(self, tensors: Iterable[str]) -> set[str]:
        found, pending = set(), list(tensors)
        while pending:
            name = _node_name(pending.pop())
            if name in self._nodes and name not in found:
                found.add(name)
                pending += self._nodes[name].input
        return found

    def _live_nodes(self) -> list[NodeDef]:
        """All of the main graph, but for the nodes that only saving needs."""
        meta_graph = self._meta_graph
        saving = self._behind([meta_graph.saver_def.save_tensor_name])
        roots = [*(self._nodes.keys() - saving), meta_graph.saver_def.restore_op_name]
        for signature in meta_graph.signature_def.values():
            for output in signature.outputs.values():
                roots += [output.name, *(each.name for each in output.composite_tensor.components)]
        for collection in meta_graph.collection_def.values():
            roots += collection.node_list.value
        return [self._nodes[name] for name in sorted(self._behind(roots))]

    def _live(self) -> list[tuple[NodeDef, FunctionDef | None]]:
        """The nodes that may run, each with the function that it stands in."""
        live: list[tuple[NodeDef, FunctionDef | None]] = [(x, None) for x in self._live_nodes()]
        pending = [*self._exported(), *(name for node, _ in live for name in self._callees(node))]
        pending += (each.gradient_func for each in self._meta_graph.graph_def.library.gradient)
        seen = set()
        while pending:
            if (name := pending.pop()) in self._functions and name not in seen:
                seen.add(name)
                for node in self._functions[name].node_def:
                    live.append((node, self._functions[name]))
                    pending += self._callees(node)
        return live

    def _exported(self) -> list[str]:
        """The functions that Python's loader can call."""
        objects = self._meta_graph.object_graph_def
        names = list(objects.concrete_functions)
        for each in objects.nodes:
            names += each.function.concrete_functions
            names.append(each.bare_concrete_function.concrete_function_name)
        return names

    def hazards(self) -> dict[str, tuple[str, str]]:
        live = self._live()
        inner = (node for function in self._functions.values() for node in function.node_def)
        suspects = [
            x for x in (*self._nodes.values(), *inner) if x.op not in (*_SAVING, "RestoreV2")
        ]
        for node, function in live:
            if node.op != "RestoreV2" or not self._reads_own_checkpoint(node, function, live):
                suspects.append(node)
        found: dict[str, tuple[str, str]] = {}
        for node in suspects:
            if hazard := self._hazard(node):
                found.setdefault(node.op, (node.name, hazard))
        return found

    def _hazard(self, node: NodeDef) -> str | None:
        from tensorflow.python.framework import op_def_registry

        is_call = node.op in self._functions and op_def_registry.get(node.op) is None
        return None if is_call else _hazard_of(node.op)

    def _reads_own_checkpoint(
        self,
        node: NodeDef,
        function: FunctionDef | None,
        live: list[tuple[NodeDef, FunctionDef | None]],
    ) -> bool:
        """Whether its first input is the name that the loader feeds, and only restoring runs it."""
        saver = self._meta_graph.saver_def
        if function is None:
            signatures = self._meta_graph.signature_def.values()
            outputs = [y.name for each in signatures for y in each.outputs.values()]
            is_fed = _node_name(node.input[0]) == _node_name(saver.filename_tensor_name)
            return is_fed and node.name not in self._behind(outputs)
        name, arguments = function.signature.name, function.signature.input_arg
        callers = [(caller, owner) for caller, owner in live if name in self._callees(caller)]
        return (
            node.input[:1] == [each.name for each in arguments[:1]]
            and name not in self._exported()
            and all(
                owner is None
                and caller.op == "StatefulPartitionedCall"
                and self._reads_own_checkpoint(caller, None, live)
                for caller, owner in callers
            )
        )


def hazards(meta_graph: MetaGraphDef) -> dict[str, tuple[str, str]]:
    """For each operation that must not run: its first node, and what it does."""
    return _Model(meta_graph).hazards()
