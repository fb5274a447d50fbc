"""Arrow's arrays as cells, and Parquet files. Nothing here may make Arrow import pandas, which is slow."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from birdsall.derive.errors import DataError
from birdsall.files.cells import Cells, Coded, Piece
from birdsall.files.formats import CELLS_AT_ONCE, Pieces, Table, library_errors
from birdsall.files.source import Source
from birdsall.files.wanted import Request, pick


def cells_of(array: Any) -> Cells:
    """Numbers without a copy, lists of one length as a matrix, and anything else by its distinct values."""
    kind = array.type
    if not array.null_count and (pa.types.is_floating(kind) or pa.types.is_integer(kind)):
        return np.from_dlpack(array)
    if not array.null_count and hasattr(array, "value_lengths"):
        lengths, inner = np.from_dlpack(array.value_lengths()), cells_of(array.flatten())
        if isinstance(inner, np.ndarray) and (lengths == lengths[0]).all():
            return inner.reshape(len(array), lengths[0], *inner.shape[1:])
    if array.null_count or pa.types.is_nested(kind):
        return Coded.of(array.to_pylist())
    # A stored dictionary may list values that these rows do not hold.
    coded = (array.dictionary_decode() if pa.types.is_dictionary(kind) else array).dictionary_encode()
    return Coded(np.from_dlpack(coded.indices), coded.dictionary.to_pylist())


def _batch_rows(metadata: Any, names: list[str]) -> int:
    """How many rows hold CELLS_AT_ONCE values. A column of vectors has many in each row."""
    if not metadata.num_row_groups:
        return 1
    group = metadata.row_group(0)
    leaves = (group.column(index) for index in range(group.num_columns))
    prefixes = tuple(f"{name}." for name in names)
    values = sum(leaf.num_values for leaf in leaves if f"{leaf.path_in_schema}.".startswith(prefixes))
    return int(CELLS_AT_ONCE * max(group.num_rows, 1) // max(values, 1)) + 1


def parquet_table(source: Source, request: Request) -> Table:
    from pyarrow import parquet

    with library_errors("Parquet", pa.ArrowException, OSError):
        file = parquet.ParquetFile(source.seekable_path(), pre_buffer=False, buffer_size=1 << 20)
        picks = pick(request.columns, file.schema_arrow.names)
    used = {index: picks.names[index] for index in picks.used()}
    if any(picks.names.count(name) > 1 for name in used.values()):
        raise DataError("Parquet columns that share a name cannot be read")
    names = list(used.values())

    def pieces() -> Pieces:
        done = 0
        with library_errors("Parquet", pa.ArrowException, OSError), file:
            for batch in file.iter_batches(_batch_rows(file.metadata, names), columns=names):
                rows = range(done + 1, done + len(batch) + 1)
                done += len(batch)
                source.fraction = done / max(file.metadata.num_rows, 1)
                if rows:
                    yield Piece(rows, {index: cells_of(batch.column(name)) for index, name in used.items()})

    return Table(picks, pieces(), request.decimal or "likely .")
