import pytest

from likewise.core.files.events import as_options
from likewise.core.files.stream import EventStream


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="file.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return save


@pytest.fixture
def read(saved):
    """The (user, item, type, value, Unix seconds) of each event in some text, bytes or other source."""

    def events(source, **options):
        source = saved(source) if isinstance(source, str | bytes) else source
        rows = (row for chunk in EventStream(source, as_options(options)) for row in chunk.rows())
        return [(*row[:4], None if row[4] is None else row[4] / 1e6) for row in rows]

    return events


@pytest.fixture(params=[64, 4 << 20], ids=["small blocks", "one block"])
def any_block_size(request, monkeypatch):
    monkeypatch.setattr("likewise.core.files.containers.BLOCK_BYTES", request.param)
