"""A small search, whose budget is a number of fits and never of seconds."""

from collections.abc import Callable

WORTHWHILE = 1.002
"""A smaller gain is noise, and the search stays nearer the default."""


def climb(
    start: dict[str, float], grid: dict[str, list[float]], quality: Callable[[dict[str, float]], float]
) -> dict[str, float]:
    """Move one setting at a time along its grid, up or else down, for as long as quality rises."""
    best = start
    best_quality = quality(start)
    for name, values in grid.items():
        higher = sorted(value for value in values if value > start[name])
        lower = sorted((value for value in values if value < start[name]), reverse=True)
        for direction in (higher, lower):
            for value in direction:
                tried = best | {name: value}
                tried_quality = quality(tried)
                if tried_quality <= best_quality * WORTHWHILE:
                    break
                best = tried
                best_quality = tried_quality
            if best[name] != start[name]:
                break
    return best
