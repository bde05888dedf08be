"""Dimensions: plain integers, or polynomials over sizes that are known only at run time.

Two dimensions that compare equal are equal for every input. Unequal ones may still coincide.
"""

from __future__ import annotations

import hashlib
import itertools
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

_LONGEST_NAME = 48
_serials = itertools.count()


@dataclass(frozen=True, order=True)
class _Atom:
    """An unknown. `derived` keeps a user's name apart from a formula with the same text."""

    name: str
    derived: bool = False
    signed: bool = False
    broadcast_of: frozenset[Dim] = field(default=frozenset(), compare=False)
    # For a formula, the names of the sizes that it is computed from.
    sources: frozenset[str] = field(default=frozenset(), compare=False)


_Terms: TypeAlias = dict[tuple[_Atom, ...], int]


@dataclass(frozen=True)
class Symbol:
    """A sum of products of unknowns. Arithmetic gives an int when the unknowns cancel."""

    terms: tuple[tuple[tuple[_Atom, ...], int], ...]

    def __add__(self, other: Dim) -> Dim:
        total = _terms(self)
        for atoms, factor in _terms(other).items():
            total[atoms] = total.get(atoms, 0) + factor
        return _from_terms(total)

    def __mul__(self, other: Dim) -> Dim:
        total: _Terms = {}
        for (left, a), (right, b) in itertools.product(self.terms, _terms(other).items()):
            atoms = tuple(sorted(left + right))
            total[atoms] = total.get(atoms, 0) + a * b
        return _from_terms(total)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + other * -1

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __repr__(self) -> str:
        products = []
        for atoms, factor in reversed(self.terms):
            names = [atom.name for atom in atoms]
            products.append("*".join(names if names and factor == 1 else [str(factor), *names]))
        return "+".join(products).replace("+-", "-")

    @property
    def products(self) -> list[tuple[list[Symbol], int]]:
        """Each term's unknowns and coefficient: 2*a*b + 3 has ([], 3) and ([a, b], 2)."""
        return [(list(map(_from_atom, atoms)), factor) for atoms, factor in self.terms]

    @property
    def unknowns(self) -> set[Symbol]:
        return {unknown for unknowns, _ in self.products for unknown in unknowns}

    @property
    def name(self) -> str | None:
        """The name given to `symbol`, if this is such a dimension and nothing more."""
        atom = _single_atom(self)
        return atom.name if atom and not atom.derived else None

    @property
    def sources(self) -> frozenset[str]:
        """The names of the unknowns that this is computed from, through any formula."""
        atoms = (atom for atoms, _ in self.terms for atom in atoms)
        return frozenset().union(*(atom.sources or {atom.name} for atom in atoms))

    @property
    def is_broadcast(self) -> bool:
        """Whether this is, or holds, the size that several others broadcast to."""
        return any(atom.broadcast_of for atoms, _ in self.terms for atom in atoms)


Dim: TypeAlias = int | Symbol
Shape: TypeAlias = tuple[Dim, ...]


def _terms(dim: Dim) -> _Terms:
    return dict(dim.terms) if isinstance(dim, Symbol) else {(): int(dim)}


def _from_terms(terms: _Terms) -> Dim:
    kept = sorted((atoms, factor) for atoms, factor in terms.items() if factor)
    if any(atoms for atoms, _ in kept):
        return Symbol(tuple(kept))
    return kept[0][1] if kept else 0


def _from_atom(atom: _Atom) -> Symbol:
    term = (atom,), 1
    return Symbol((term,))


def _single_atom(dim: Dim) -> _Atom | None:
    (atoms, factor), *rest = _terms(dim).items()
    return atoms[0] if not rest and factor == 1 and len(atoms) == 1 else None


def _formula(
    function: str, *arguments: Dim, signed: bool = False, members: frozenset[Dim] = frozenset()
) -> Symbol:
    """An unknown that is named after how it is computed, so equal formulas compare equal."""
    text = f"{function}({', '.join(map(repr, arguments))})"
    if len(text) > _LONGEST_NAME:
        text = f"{function}#{hashlib.blake2b(text.encode(), digest_size=8).hexdigest()}"
    sources = frozenset().union(*(x.sources for x in arguments if isinstance(x, Symbol)))
    return _from_atom(
        _Atom(text, derived=True, signed=signed, broadcast_of=members, sources=sources)
    )


def symbol(name: str) -> Symbol:
    """A named size. The runtime requires inputs' dimensions of one name to be equal."""
    return _from_atom(_Atom(name))


def unknown(*, signed: bool = False) -> Symbol:
    """A number that equals no other dimension; `signed` if it may be negative."""
    return _from_atom(_Atom(f"?{next(_serials)}", derived=True, signed=signed))


def is_static(shape: Iterable[Dim]) -> bool:
    return not any(isinstance(dim, Symbol) for dim in shape)


def static(shape: Iterable[Dim]) -> tuple[int, ...] | None:
    """The shape as integers, or None if any of it is symbolic."""
    sizes = tuple(shape)
    return tuple(dim for dim in sizes if isinstance(dim, int)) if is_static(sizes) else None


def product(shape: Iterable[Dim]) -> Dim:
    total: Dim = 1
    for dim in shape:
        total = total * dim
    return total


def never_negative(dim: Dim) -> bool:
    return all(
        factor >= 0 and not any(atom.signed for atom in atoms)
        for atoms, factor in _terms(dim).items()
    )


def may_equal(a: Dim, b: Dim) -> bool:
    return not (never_negative(a - b - 1) or never_negative(b - a - 1))


def as_size(dim: Dim) -> Dim:
    """`dim` as the size of an axis, which the runtime checks is not negative."""
    return dim if isinstance(dim, int) or never_negative(dim) else _formula("size", dim)


def exact_quotient(a: Dim, b: Dim) -> Dim | None:
    """a / b where b is one product that divides every term of a, else None."""
    if b == 0:
        return None
    if a == b:
        return 1
    (divisors, scale), *rest = _terms(b).items()
    quotient: _Terms = {}
    for atoms, factor in _terms(a).items():
        if rest or factor % scale or Counter(divisors) - Counter(atoms):
            return None
        quotient[tuple(sorted((Counter(atoms) - Counter(divisors)).elements()))] = factor // scale
    return _from_terms(quotient)


def floor_divide(a: Dim, b: Dim) -> Dim:
    if isinstance(a, int) and isinstance(b, int) and b:
        return a // b
    if (quotient := exact_quotient(a, b)) is not None:
        return quotient
    return _formula("floor_divide", a, b, signed=not (never_negative(a) and never_negative(b)))


def truncated_quotient(a: Dim, b: int) -> Dim | None:
    """a / b for a positive b, rounded toward zero; None if nothing bounds it from below."""
    if never_negative(a):
        return floor_divide(a, b)
    lowest = _terms(a).get((), 0)
    if (quotient := exact_quotient(a, b)) is not None or not never_negative(a - lowest):
        return quotient
    # The new unknown is the result less its lowest possible value, so it is never negative.
    return _formula("truncated", a, b) - abs(lowest) // b


def ceil_divide(a: Dim, b: int) -> Dim:
    quotient = exact_quotient(a, b)
    return floor_divide(a + b - 1, b) if quotient is None else quotient


def minimum(a: Dim, b: Dim) -> Dim:
    if never_negative(b - a) or never_negative(a - b):
        return a if never_negative(b - a) else b
    signed = not (never_negative(a) and never_negative(b))
    return _formula("min", *sorted((a, b), key=repr), signed=signed)


def maximum(a: Dim, b: Dim) -> Dim:
    if never_negative(b - a) or never_negative(a - b):
        return b if never_negative(b - a) else a
    signed = not (never_negative(a) or never_negative(b))
    return _formula("max", *sorted((a, b), key=repr), signed=signed)


def broadcast(sizes: Iterable[Dim]) -> Dim | None:
    """The size that all of `sizes` broadcast to, or None if two of them clash."""
    members: set[Dim] = set()
    for size in sizes:
        atom = _single_atom(size)
        members |= atom.broadcast_of if atom and atom.broadcast_of else {size}
    members.discard(1)
    if fixed := [size for size in members if isinstance(size, int)]:
        return fixed[0] if len(fixed) == 1 else None
    if len(members) <= 1:
        return members.pop() if members else 1
    return _formula("broadcast", *sorted(members, key=repr), members=frozenset(members))


def element_count(shape: Iterable[Dim]) -> float:
    """How many elements a tensor of this shape has; infinite where that is not known."""
    sizes = static(shape)
    return math.inf if sizes is None else math.prod(sizes)
