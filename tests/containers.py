"""An array as other libraries hold it. A matrix is a table, and masked entries are nulls."""

import numpy as np
import pint
import polars as pl
import pyarrow as pa
import xarray as xr

UNITS = pint.UnitRegistry()


def named_columns(matrix):
    return {str(j): column for j, column in enumerate(matrix.T)}


def structured(array):
    if array.ndim != 2:
        return array
    empty = np.ma.empty if np.ma.isMaskedArray(array) else np.empty
    records = empty(len(array), [(name, array.dtype) for name in named_columns(array)])
    for name, column in named_columns(array).items():
        records[name] = column
    return records


def dataset(array):
    if array.ndim != 2:
        return xr.DataArray(array)
    return xr.Dataset({name: ("row", column) for name, column in named_columns(array).items()})


def chunked(values):
    return pa.chunked_array([pa.array(values)])


def dictionary(values):
    return chunked(values).dictionary_encode()


def arrow(array, column=chunked):
    """A stack is a list of tables."""
    if array.ndim > 2:
        return [arrow(part, column) for part in array]
    if array.ndim == 1:
        return column(array.tolist())
    return pa.table({name: arrow(part, column) for name, part in named_columns(array).items()})


def polars(array):
    if array.ndim > 2:
        return [polars(part) for part in array]
    return (pl.Series if array.ndim == 1 else pl.DataFrame)(arrow(array))
