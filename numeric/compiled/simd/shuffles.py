"""Moves entries between vectors, so that numbers that lie side by side in memory reach their own lanes."""

from __future__ import annotations

from collections.abc import Sequence

from llvmlite import ir

from birdsall.numeric.compiled.simd.lanes import WIDTH, code


def shuffled(first: ir.Value, second: ir.Value, places: Sequence[int]) -> ir.Value:
    """The entries at these places of the two vectors, end to end."""
    return code().shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(places))(list(places)))


def repeated(scalar: ir.Value) -> ir.Value:
    one = code().insert_element(ir.VectorType(scalar.type, 1)(None), scalar, ir.IntType(32)(0))
    return shuffled(one, one, [0] * WIDTH)


def joined(pieces: Sequence[ir.Value]) -> ir.Value:
    """A power of two of short vectors, end to end."""
    if not (half := len(pieces) // 2):
        return pieces[0]
    first, second = joined(pieces[:half]), joined(pieces[half:])
    return shuffled(first, second, range(2 * first.type.count))


def transposed(vectors: Sequence[ir.Value]) -> list[ir.Value]:
    """Each square of entries transposed: (a0 a1 c0 c1) and (b0 b1 d0 d1) give (a0 b0 c0 d0) and (a1 b1 c1 d1)."""
    if not (half := len(vectors) // 2):
        return list(vectors)
    places = [place + (WIDTH - half if place & half else 0) for place in range(WIDTH)]
    pairs = list(zip(vectors[:half], vectors[half:], strict=True))
    halves = ([shuffled(*pair, [place + shift for place in places]) for pair in pairs] for shift in (0, half))
    return [vector for each in halves for vector in transposed(each)]
