"""A benchmark's result, and the clock behind it."""

import gc
import multiprocessing
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

Row = dict[str, Any]


class Unmeasurable(Exception):
    """A row cannot be reported: something is missing, or the two sides did not do the same job."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Unmeasurable(otherwise)


def lower(name: str, ours: float, peer: float, peer_name: str, unit: str = "s", **notes: Any) -> Row:
    """A row for a figure that is better when lower: time, memory or error."""
    return _row(name, ours, peer, peer_name, peer / ours, unit, notes)


def higher(name: str, ours: float, peer: float, peer_name: str, unit: str = "NDCG@10", **notes: Any) -> Row:
    require(peer > 0, f"{peer_name} scored nothing in {name}, so there is no ratio.")
    return _row(name, ours, peer, peer_name, ours / peer, unit, notes)


def _row(name: str, ours: float, peer: float, peer_name: str, ratio: float, unit: str, notes: Row) -> Row:
    figures = {"ours": float(ours), "peer": float(peer), "peer_name": peer_name, "ratio": float(ratio)}
    return {"name": name, **figures, "unit": unit, **notes}


def worst(by_set: dict[str, Row]) -> Row:
    """The set with the lowest ratio, with every set's figures beside it."""
    name = min(by_set, key=lambda name: by_set[name]["ratio"])
    return by_set[name] | {"data": name, "sets": by_set}


def timed[T](work: Callable[[], T]) -> tuple[float, T]:
    gc.collect()
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def race(sides: dict[str, Callable[[], Any]], repeats: int) -> tuple[dict[str, float], dict[str, Any]]:
    """Each side's median seconds and its answer.

    A first, untimed call compiles. Then the sides take turns, so that a busy moment slows them all.
    """
    answers = {name: work() for name, work in sides.items()}
    rounds = [{name: timed(work)[0] for name, work in sides.items()} for _ in range(repeats)]
    return {name: statistics.median(times[name] for times in rounds) for name in sides}, answers


def against_fastest(name: str, seconds: dict[str, float], **notes: Any) -> Row:
    """From the seconds of "ours" and of each peer."""
    peers = {side: spent for side, spent in seconds.items() if side != "ours"}
    fastest = min(peers, key=lambda side: peers[side])
    return lower(name, seconds["ours"], peers[fastest], fastest, peers=peers, **notes)


def apart[T](work: Callable[..., T], *arguments: Any) -> T:
    """In a fresh process, which carries none of this one's objects and leaves no memory behind."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()
