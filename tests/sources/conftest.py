import pytest

from pipeline.sources import Refused, extract
from pipeline.sources.config import Extraction


class Export:
    """A source folder, and short ways to see what becomes of it."""

    def __init__(self, path):
        self.path = path
        path.mkdir()

    def write(self, **tables):
        for name, text in tables.items():
            (self.path / f"{name}.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return self

    def extract(self, options=None, **settings):
        return extract(Extraction(**{"source": str(self.path), **settings}), **options or {})

    def rows(self, table, *columns, **settings):
        found = self.extract(**settings).snapshot.tables[table]
        return [tuple(row.values()) for row in found.select(columns).to_pylist()]

    def refusal(self, options=None, **settings):
        with pytest.raises(Refused) as caught:
            self.extract(options, **settings)
        return caught.value


@pytest.fixture
def export(tmp_path):
    return Export(tmp_path / "export")
