"""Top-k sparse matrices, built in blocks so that no matrix of all pairs ever exists."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from pipeline.kernels.products import Rows, add_sparse_sparse, offsets, product_at, rows_of
from pipeline.kernels.topk import NOTHING, top_k, top_of_products

CACHED_CELLS = 2**18
Block = Callable[[slice], np.ndarray]
"""Gives some rows of a matrix, dense."""


def spans(rows: int, columns: int, cells: int = CACHED_CELLS) -> Iterator[slice]:
    """Runs of rows that hold about `cells` cells, which by default stay in the processor's cache."""
    step = max(16, cells // max(columns, 1))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


@dataclass(frozen=True)
class Product:
    """The `Block` of `left @ right`, with each column times its `scale`, if given."""

    left: csr_array
    right: csr_array
    scale: np.ndarray

    def __call__(self, span: slice) -> np.ndarray:
        out = np.zeros((span.stop - span.start, self.right.shape[1]), np.float32)
        add_sparse_sparse(rows_of(self.left, span.start, span.stop), rows_of(self.right), out)
        return np.multiply(out, self.scale, out=out) if len(self.scale) else out

    def among(self, items: np.ndarray) -> Product:
        """Only these rows, and the same columns."""
        scale = self.scale[items] if len(self.scale) else NOTHING
        return Product(self.left[items], self.right[:, items], scale)


def product(left: csr_array, right: csr_array, scale: np.ndarray | None = None) -> Product:
    """`left @ right`, with each row times its `scale`."""
    if scale is not None:
        scaled = left.data * scale.astype(np.float32).repeat(np.diff(left.indptr))
        left = rows_of(left)._replace(data=scaled).matrix(left.shape[1])
    return Product(left, right, NOTHING)


def cosine(matrix: csr_array) -> Product:
    """Cosines between columns. An empty column is at 0 from all."""
    # Among rows of one length, the processor foresees where each loop ends.
    matrix = matrix[np.argsort(np.diff(matrix.indptr).astype(np.uint8), kind="stable")]
    columns = matrix.T.tocsr()
    squares = rows_of(columns)._replace(data=np.square(columns.data)).matrix(matrix.shape[0]).sum(axis=1)
    scale = np.where(squares > 0, squares, 1) ** np.float32(-0.5)
    return replace(product(columns, matrix, scale), scale=scale)


def keep_top(
    block: Block, shape: tuple[int, int], k: int, *, diagonal: bool = False, cells: int = CACHED_CELLS
) -> csr_array:
    """Each row's k largest positive cells, largest first."""
    k = min(k, shape[1])
    if isinstance(block, Product):
        right = rows_of(block.right)
        if (right.data == 1).all():
            right = right._replace(data=NOTHING)
        base = np.zeros(shape[1], np.float32)
        factors = rows_of(block.left), right
        columns, values = top_of_products(base, [factors], k, above=0, diagonal=diagonal, scale=block.scale)
        return from_picks(columns, values).matrix(shape[1])
    columns = np.empty((shape[0], k), np.int32)
    values = np.empty((shape[0], k), np.float32)
    for span in spans(*shape, cells):
        dense = block(span)
        if not diagonal:
            np.fill_diagonal(dense[:, span], 0)
        columns[span], values[span] = top_k(dense, k, above=0)
    return from_picks(columns, values).matrix(shape[1])


def nearest_by_dots(vectors: np.ndarray, k: int) -> csr_array:
    """`keep_top` of the vectors' dot products."""
    across = np.ascontiguousarray(vectors.T)
    shape = len(vectors), len(vectors)
    # BLAS rearranges all of `across` for each block, so blocks must be tall.
    return keep_top(lambda span: vectors[span] @ across, shape, k, cells=2**23)


def largest_entries(matrix: csr_array, k: int) -> csr_array:
    """`keep_top` of a sparse matrix, through blocks that are only as wide as their longest row."""
    matrix = matrix.sorted_indices()
    lengths = np.diff(matrix.indptr)
    columns = np.full((matrix.shape[0], k), -1, np.int32)
    values = np.zeros((matrix.shape[0], k), np.float32)
    for span in spans(matrix.shape[0], lengths.max(initial=0)):
        entries = slice(matrix.indptr[span.start], matrix.indptr[span.stop])
        is_own = matrix.indices[entries] == np.arange(span.start, span.stop).repeat(lengths[span])
        is_entry = np.arange(lengths[span].max()) < lengths[span, None]
        block = np.zeros(is_entry.shape, np.float32)
        block[is_entry] = np.where(is_own, 0, matrix.data[entries])
        places, values[span] = top_k(block, k, above=0)
        kept = places >= 0
        columns[span][kept] = matrix.indices[(matrix.indptr[span, None] + places)[kept]]
    return from_picks(columns, values).matrix(matrix.shape[1])


def spread(links: csr_array, rows: np.ndarray, columns: np.ndarray, items: int) -> csr_array:
    """Links between some items, as a matrix over all. `rows` and `columns` say which items those are."""
    order = np.argsort(rows)
    lengths = np.zeros(items, np.int32)
    lengths[rows] = np.diff(links.indptr)
    links = links[order]
    return Rows(offsets(lengths), columns[links.indices].astype(np.int32), links.data).matrix(items)


def from_picks(columns: np.ndarray, values: np.ndarray) -> Rows:
    kept = columns >= 0
    return Rows(offsets(kept.sum(axis=1)), columns[kept], values[kept])


def values_at(block: Product, pattern: csr_array) -> np.ndarray:
    """The product's value at each entry of `pattern`."""
    values = product_at(rows_of(block.left), rows_of(block.right), pattern.shape[1], rows_of(pattern))
    return values * block.scale[pattern.indices] if len(block.scale) else values
