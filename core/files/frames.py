"""Sources whose columns have types: Parquet, polars and pandas frames, and matrices."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from likewise.core.errors import InputError
from likewise.core.files.containers import File
from likewise.core.files.table import CHUNK_ROWS, HEAD_ROWS, Chunks, Table, key, numbered

PARQUET = b"PAR1"


def open_parquet(file: File) -> Table:
    with file.path.open("rb") as raw:
        packed = raw.read(len(PARQUET)) != PARQUET
    try:
        return _table(
            file.name, "Parquet", pl.scan_parquet(io.BytesIO(file.whole()) if packed else file.path, glob=False)
        )
    except pl.exceptions.PolarsError as error:
        raise _damaged(file.name, error) from None


def open_frame(source: Any) -> Table:
    """Recognised by what it can do, so that neither pandas nor scipy has to be imported."""
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return _table("the frame", "polars", source.lazy())
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        frame = source.reset_index([name for name in source.index.names if name and name not in source.columns])
        series = [_from_pandas(frame.iloc[:, at]).alias(key(at)) for at in range(frame.shape[1])]
        return _table("the frame", "pandas", pl.LazyFrame(series), [str(name) for name in frame.columns])
    if hasattr(source, "tocoo") and source.ndim == 2:
        return _from_matrix(source)
    raise InputError(f"cannot read a {type(source).__name__}; give a path, a pandas or polars frame, or a scipy matrix")


def _from_pandas(column: Any) -> pl.Series:
    """polars' own conversion needs pyarrow, and refuses a column that mixes 7 and "a7"."""
    if column.dtype.kind == "M":
        naive = column.dt.tz_convert(None) if column.dt.tz else column
        return pl.Series(naive.to_numpy("datetime64[us]"))
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iufb":
        return pl.Series(column.to_numpy(), nan_to_null=True)
    return pl.Series(column.astype(str).to_numpy(object, na_value=None).tolist(), dtype=pl.String)


def _from_matrix(matrix: Any) -> Table:
    """Rows are users and columns are items."""
    entries = matrix.tocoo(copy=True)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    values = entries.data.astype(np.float64)
    frame = pl.LazyFrame({"0": entries.row, "1": entries.col, "2": values})
    return _table("the matrix", "sparse", frame, ["user", "item", "entries"])


def _table(name: str, form: str, frame: pl.LazyFrame, header: Sequence[str] | None = None) -> Table:
    names = frame.collect_schema().names()
    if not names:
        raise InputError(f"{name} is empty")
    frame = frame.select(pl.nth(at).alias(key(at)) for at in range(len(names)))
    total = frame.select(pl.len()).collect().item()

    def read(columns: Sequence[int]) -> Chunks:
        done = 0
        try:
            for chunk in frame.select(map(key, columns)).collect_batches(chunk_size=CHUNK_ROWS):
                yield numbered(chunk, done + 1), (done + chunk.height) / max(total, 1)
                done += chunk.height
        except pl.exceptions.PolarsError as error:
            raise _damaged(name, error) from None

    head = numbered(frame.head(HEAD_ROWS).collect(), 1)
    return Table(name, form, header or names, len(names), read, head, "row {}".format, typed=True)


def _damaged(name: str, error: Exception) -> InputError:
    return InputError(f"cannot read {name}: {str(error).splitlines()[0]}")
