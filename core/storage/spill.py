"""Grouping more rows than fit in memory."""

import io
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import polars as pl

_BUFFER_ROWS = 250_000
_PARTS = 128


class Spill:
    """Takes frames, and gives their rows back in parts. Rows with one value of `column` share a part, in order."""

    def __init__(self, column: str, folder: Path | None) -> None:
        self.rows = 0
        self._part = (pl.col(column).hash() % _PARTS).alias("part")
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._buffer: list[pl.DataFrame] = []
        self._pieces: dict[int, list[tuple[int, int]]] = defaultdict(list)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, frame: pl.DataFrame) -> None:
        if sum(map(len, self._buffer)) >= _BUFFER_ROWS:
            self._write_buffer()
        self._buffer.append(frame)
        self.rows += len(frame)

    def parts(self) -> Iterator[pl.DataFrame]:
        if self._pieces:
            self._write_buffer()
        for part in sorted(self._pieces):
            self._buffer += map(self._read, self._pieces[part])
            if sum(map(len, self._buffer)) >= _BUFFER_ROWS:
                yield self._take_buffer()
        if self._buffer:
            yield self._take_buffer()

    def _take_buffer(self) -> pl.DataFrame:
        frames, self._buffer = self._buffer, []
        return pl.concat(frames, rechunk=True)

    def _write_buffer(self) -> None:
        split = self._take_buffer().with_columns(self._part).partition_by("part", include_key=False, as_dict=True)
        for (part,), frame in split.items():
            data = frame.write_ipc_stream(None, compression="lz4", compat_level=pl.CompatLevel.oldest()).getbuffer()
            self._pieces[part].append((self._file.tell(), len(data)))
            self._file.write(data)

    def _read(self, piece: tuple[int, int]) -> pl.DataFrame:
        self._file.seek(piece[0])
        return pl.read_ipc_stream(io.BytesIO(self._file.read(piece[1])))
