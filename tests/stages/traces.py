"""Where a student can still be found."""

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.ids import keys


def traces_of(site, student):
    """The files that hold the ID, or the plain hash by which datasets know it."""
    marks, found = (student.encode(), keys(pa.array([student])).tobytes()), []
    for file in site.workdir.rglob("*"):
        if file.is_file() and file.name != "sis.db":
            content = str(pq.read_table(file).to_pydict()).encode() if file.suffix == ".parquet" else b""
            if any(mark in content + file.read_bytes() for mark in marks):
                found.append(file.relative_to(site.workdir).parts[0])
    return set(found)
