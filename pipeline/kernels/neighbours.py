"""Top-k sparse matrices, built in blocks so that no matrix of all pairs ever exists."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from pipeline.kernels.products import Rows, add_sparse_sparse, offsets, owners, rows_of
from pipeline.kernels.topk import top_k, top_of_products

Block = Callable[[slice], np.ndarray]
"""Gives some rows of a matrix, dense."""


def spans(rows: int, columns: int, cells: int = 2**18) -> Iterator[slice]:
    """Runs of rows that hold about `cells` cells, which by default stay in the processor's cache."""
    step = max(16, cells // max(columns, 1))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


@dataclass(frozen=True)
class Product:
    """The `Block` of `left @ right`."""

    left: csr_array
    right: csr_array

    def __call__(self, span: slice) -> np.ndarray:
        out = np.zeros((span.stop - span.start, self.right.shape[1]), np.float32)
        add_sparse_sparse(rows_of(self.left, span.start, span.stop), rows_of(self.right), out)
        return out


def product(left: csr_array, right: csr_array, scale: np.ndarray | None = None) -> Product:
    """`left @ right`, with each row times its `scale`."""
    if scale is not None:
        scaled = left.data * scale.astype(np.float32).repeat(np.diff(left.indptr))
        left = rows_of(left)._replace(data=scaled).matrix(left.shape[1])
    return Product(left, right)


def cosine(matrix: csr_array) -> Block:
    """Cosines between columns. An empty column is at 0 from all."""
    squares = np.bincount(matrix.indices, np.square(matrix.data), matrix.shape[1])
    scale = (np.where(squares > 0, squares, 1) ** -0.5).astype(np.float32)
    unit = Rows(matrix.indptr, matrix.indices, matrix.data * scale.take(matrix.indices)).matrix(
        matrix.shape[1]
    )
    return product(unit.T.tocsr(), unit)


def keep_top(block: Block, shape: tuple[int, int], k: int, *, diagonal: bool = False) -> csr_array:
    """Each row's k largest positive cells, largest first."""
    k = min(k, shape[1])
    if isinstance(block, Product):
        factors = rows_of(block.left), rows_of(block.right)
        picks = top_of_products(np.zeros(shape[1], np.float32), [factors], k, above=0, diagonal=diagonal)
        return from_picks(*picks).matrix(shape[1])
    columns, values = np.empty((shape[0], k), np.int32), np.empty((shape[0], k), np.float32)
    for span in spans(*shape):
        dense = block(span)
        if not diagonal:
            np.fill_diagonal(dense[:, span], 0)
        columns[span], values[span] = top_k(dense, k, above=0)
    return from_picks(columns, values).matrix(shape[1])


def from_picks(columns: np.ndarray, values: np.ndarray) -> Rows:
    kept = columns >= 0
    return Rows(offsets(kept.sum(axis=1)), columns[kept], values[kept])


def values_at(block: Block, pattern: csr_array) -> np.ndarray:
    """The matrix's value at each entry of `pattern`."""
    values = np.empty(pattern.nnz, np.float32)
    for span in spans(*pattern.shape):
        indptr = pattern.indptr[span.start : span.stop + 1]
        entries = slice(indptr[0], indptr[-1])
        values[entries] = block(span)[owners(indptr), pattern.indices[entries]]
    return values
