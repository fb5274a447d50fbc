"""Dask arrays and data frames: each partition gives a state, and states merge, on the user's own scheduler."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from birdsall.derive.errors import DataError
from birdsall.derive.shapes.complex_numbers import whole_name
from birdsall.numeric.primary.columns import (
    Array,
    RowError,
    as_numbers,
    common_shape,
    is_frame,
    select_columns,
)
from birdsall.numeric.primary.state import State

if TYPE_CHECKING:
    from birdsall.numeric.primary.processor import Primary

_FAN_IN = 16


def is_partitioned(data: Any) -> bool:
    """Whether the data, or any column of them, is a Dask collection. Asking does not import Dask."""
    parts = data.values() if isinstance(data, dict) else (data,)
    return any(hasattr(type(part), "__dask_graph__") and part.__dask_graph__() is not None for part in parts)


def is_batch(primary: Primary, data: Any) -> bool:
    return any(np.ndim(column) > 1 for column in select_columns(data, primary.names).values())


def partitioned_state(primary: Primary, data: Any) -> State:
    """The state of one record."""
    columns = select_columns(data, primary.names)
    if is_frame(data):
        used = {*primary.names, *map(whole_name, primary.names)}
        parts = list(data[[key for key in data.columns if str(key) in used]].to_delayed())
    else:
        arrays = _aligned(columns)
        if arrays[0].ndim > 1:
            raise DataError(f"one record has one axis, but these data have the shape {arrays[0].shape}")
        blocks = zip(*(array.to_delayed() for array in arrays), strict=True)
        parts = [dict(zip(primary.names, block, strict=True)) for block in blocks]
    return state_of_parts(primary, parts)


def state_of_parts(primary: Any, parts: Sequence[Any]) -> State:
    """The merged states of delayed pieces of one record."""
    import dask

    shared = dask.delayed(primary, traverse=False)
    outcomes = [dask.delayed(_outcome)(shared, part) for part in parts]
    while len(outcomes) > 1:
        outcomes = [
            dask.delayed(_merged)(*outcomes[i : i + _FAN_IN]) for i in range(0, len(outcomes), _FAN_IN)
        ]
    outcome: State | RowError = outcomes[0].compute()
    if isinstance(outcome, RowError):
        raise outcome
    return outcome


def partitioned_batch(primary: Primary, data: Any, each: Callable[[Any], Array]) -> Array:
    """`each` of a batch, with every record whole in one task."""
    import dask
    import dask.array as da

    first, *others = _aligned(select_columns(data, primary.names))
    first = first.rechunk(("auto",) * (first.ndim - 1) + (-1,)) if first.numblocks[-1] > 1 else first
    blocks = [array.rechunk(first.chunks).to_delayed()[..., 0] for array in (first, *others)]
    cuts = da.core.slices_from_chunks(first.chunks[:-1])
    shared = dask.delayed(each, traverse=False)
    tasks = [
        dask.delayed(_block_values)(
            shared, dict(zip(primary.names, block, strict=True)), [c.start for c in cut]
        )
        for cut, *block in zip(cuts, *(array.ravel() for array in blocks), strict=True)
    ]
    values = np.empty(first.shape[:-1])
    for cut, part in zip(cuts, dask.compute(*tasks), strict=True):
        if isinstance(part, RowError):
            raise part
        values[cut] = part
    return values


def _aligned(columns: Mapping[str, Any]) -> list[Any]:
    import dask.array as da

    arrays = {}
    for name, column in columns.items():
        if hasattr(column, "to_dask_array"):
            column = column.to_dask_array(lengths=True)
        elif not is_partitioned(column):
            column = da.from_array(as_numbers(name, column), name=False)
        arrays[name] = column.copy().compute_chunk_sizes() if np.isnan(column.size) else column
    common_shape(arrays)
    return list(da.broadcast_arrays(*map(da.atleast_1d, arrays.values())))


def _outcome(primary: Primary, part: Any) -> State | RowError:
    """A bad row travels as a value: only the states before it can tell its number in the whole record."""
    try:
        return primary.add(primary.empty, part)
    except RowError as error:
        return error


def _merged(state: State | RowError, *later: State | RowError) -> State | RowError:
    for other in later:
        if isinstance(state, RowError):
            break
        state = other.moved((state.count,)) if isinstance(other, RowError) else state.merge(other)
    return state


def _block_values(each: Callable[[Any], Array], block: Any, origin: Sequence[int]) -> Array | RowError:
    try:
        return each(block)
    except RowError as error:
        return error.moved((*origin, 0))
