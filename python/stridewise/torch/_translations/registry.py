"""The table of translations, and the checks that they share.

A translation takes the `Scope`, the traced result, and the operator's own arguments, in which each
tensor is a node of the traced graph. It returns the name of its result, or raises `Untranslatable`.
"""

from collections.abc import Callable, Sequence

from torch import fx

from stridewise.torch._operators import per_axis
from stridewise.torch._scope import Argument, Untranslatable


def require(condition: Argument) -> None:
    if not condition:
        raise Untranslatable


def numbers(values: Sequence[Argument]) -> list[Argument]:
    """Refuses sizes that are known only at run time."""
    require(all(isinstance(value, int | float) for value in values))
    return list(values)


def number(value: Argument) -> Argument:
    return numbers([value])[0]


def numbers_per_axis(value: Argument, rank: int) -> list[int]:
    return numbers(per_axis(value, rank))


_Translation = Callable[..., str]
TRANSLATIONS: dict[str, _Translation] = {}


def name_of(node: fx.Node) -> str:
    """As in "aten.add", for every overload and for the in-place form."""
    return str(getattr(node.target, "overloadpacket", "")).removesuffix("_")


def translates(*names: str) -> Callable[[_Translation], _Translation]:
    def register(translation: _Translation) -> _Translation:
        TRANSLATIONS.update({n if "." in n else f"aten.{n}": translation for n in names})
        return translation

    return register
