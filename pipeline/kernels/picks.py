"""What a student's record, or their scores, say of a few picked items. A pick of -1 gets 0."""

import numpy as np
from numba import njit, uint32, uint64

from pipeline.kernels.products import Rows


@njit(cache=True, nogil=True)
def at_picks(scores: np.ndarray, picks: np.ndarray) -> np.ndarray:
    """Each row's scores at its picks."""
    found = np.zeros(picks.shape, scores.dtype)
    for row in range(len(picks)):
        for place in range(picks.shape[1]):
            if picks[row, place] >= 0:
                found[row, place] = scores[row, uint32(picks[row, place])]
    return found


@njit(cache=True, nogil=True)
def pick_dots(scores: np.ndarray, links: Rows, picks: np.ndarray) -> np.ndarray:
    """`scores @ links.T` at each row's picks."""
    dots = np.zeros(picks.shape, np.float32)
    for row in range(len(picks)):
        for place, item in enumerate(picks[row]):
            if item >= 0:
                total = np.float32(0)
                for cell in range(uint64(links.indptr[item]), uint64(links.indptr[item + 1])):
                    total += links.data[cell] * scores[row, uint32(links.indices[cell])]
                dots[row, place] = total
    return dots


@njit(cache=True, nogil=True)
def facet_dots(
    record: Rows, other_weights: np.ndarray, features: Rows, facets: int, width: int, picks: np.ndarray
) -> np.ndarray:
    """`record @ F @ F.T` at each row's picks, for each facet of F apart, and again with other weights for
    the record's entries: [weighting, facet, row, pick]. `features` has a row for each item and facet."""
    dots = np.zeros((2, facets, *picks.shape), np.float32)
    profile = np.zeros((width, 2), np.float32)
    indptr, columns, values = features
    for row in range(len(picks)):
        entries = range(record.indptr[row], record.indptr[row + 1])
        for entry in entries:
            first = record.indices[entry] * facets
            weight = record.data[entry]
            other_weight = other_weights[entry]
            for cell in range(uint64(indptr[first]), uint64(indptr[first + facets])):
                column = uint32(columns[cell])
                value = values[cell]
                profile[column, 0] += weight * value
                profile[column, 1] += other_weight * value
        for place, item in enumerate(picks[row]):
            for facet in range(facets if item >= 0 else 0):
                part = uint32(item * facets + facet)
                total = other_total = np.float32(0)
                for cell in range(uint64(indptr[part]), uint64(indptr[part + 1])):
                    column = uint32(columns[cell])
                    total += profile[column, 0] * values[cell]
                    other_total += profile[column, 1] * values[cell]
                dots[0, facet, row, place] = total
                dots[1, facet, row, place] = other_total
        for entry in entries:
            first = record.indices[entry] * facets
            for cell in range(uint64(indptr[first]), uint64(indptr[first + facets])):
                column = uint32(columns[cell])
                profile[column, 0] = profile[column, 1] = 0
    return dots


@njit(cache=True, nogil=True)
def largest_at(record: Rows, links: Rows, width: int, picks: np.ndarray) -> np.ndarray:
    """The largest positive term of `record @ links` at each pick."""
    terms = np.zeros(picks.shape, np.float32)
    largest = np.zeros(width, np.float32)
    for row in range(len(picks)):
        for item in picks[row]:
            largest[item] = 0
        for entry in range(record.indptr[row], record.indptr[row + 1]):
            own = record.indices[entry]
            weight = record.data[entry]
            for cell in range(uint64(links.indptr[own]), uint64(links.indptr[own + 1])):
                column = uint32(links.indices[cell])
                largest[column] = max(largest[column], weight * links.data[cell])
        for place, item in enumerate(picks[row]):
            if item >= 0:
                terms[row, place] = largest[item]
    return terms


@njit(cache=True, nogil=True)
def strongest_links(record: Rows, links: Rows, width: int, picks: np.ndarray) -> np.ndarray:
    """The entry of `links` that gives the largest positive term of `record @ links.T` at each pick, or -1."""
    cells = np.full(picks.shape, -1, np.int32)
    weights = np.zeros(width, np.float32)
    for row in range(len(picks)):
        entries = range(record.indptr[row], record.indptr[row + 1])
        for entry in entries:
            weights[uint32(record.indices[entry])] = record.data[entry]
        for place, item in enumerate(picks[row]):
            if item >= 0:
                largest = np.float32(0)
                for cell in range(uint64(links.indptr[item]), uint64(links.indptr[item + 1])):
                    term = links.data[cell] * weights[uint32(links.indices[cell])]
                    if term > largest:
                        largest = term
                        cells[row, place] = cell
        for entry in entries:
            weights[uint32(record.indices[entry])] = 0
    return cells


@njit(cache=True, nogil=True)
def without_picks(record: Rows, picks: np.ndarray) -> np.ndarray:
    """The record's weights, with 0 for each row's picks."""
    weights = record.data.copy()
    for row in range(len(picks)):
        for item in picks[row]:
            if item >= 0:
                for entry in range(record.indptr[row], record.indptr[row + 1]):
                    if record.indices[entry] == item:
                        weights[entry] = 0
    return weights


@njit(cache=True, nogil=True)
def earlier_repeats(picks: np.ndarray) -> np.ndarray:
    """For each pick, how many earlier ones in its row are the same."""
    repeats = np.zeros(picks.shape, np.int32)
    for row in range(len(picks)):
        for place in range(picks.shape[1]):
            for earlier in range(place):
                repeats[row, place] += picks[row, earlier] == picks[row, place]
    return repeats
