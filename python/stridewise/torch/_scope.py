"""What the translation of one traced operator may use."""

from typing import Any, TypeAlias

from torch import fx

from stridewise.torch._onnx import OnnxGraph

# As a traced graph has it: a node, a number, a list of those or None.
Argument: TypeAlias = Any


class Untranslatable(Exception):
    """The operator stays with PyTorch."""


class Scope(OnnxGraph):
    """A graph that knows its names for the traced tensors."""

    def value(self, node: fx.Node) -> str:
        raise NotImplementedError

    def is_constant(self, node: fx.Node) -> bool:
        """Whether the engine has its own copy, which it may pack."""
        return False

    def operand(self, given: Argument) -> str:
        """For a tensor, a number, or None for an input that is left out."""
        if isinstance(given, fx.Node):
            return self.value(given)
        return "" if given is None else self.floats(given)

    def apply(self, operator: str, *operands: Argument, **attributes: Argument) -> str:
        names = [given if isinstance(given, str) else self.operand(given) for given in operands]
        return self.node(operator, *names, **attributes)


def traced(node: fx.Node) -> Argument:
    """A tensor without elements, or whatever else the node gives."""
    return node.meta.get("val")
