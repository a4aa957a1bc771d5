"""An interval for a mean over tasks, and a paired test. docs/ci.md says how well they hold."""

from collections.abc import Sequence
from math import exp, fsum, lgamma, sqrt
from operator import add, mul
from random import Random

Z_95 = 1.959964
# Scores that differ by less than this differ only by rounding.
EPSILON = 1e-9
# The test keeps its level with any number of rounds, so a huge suite gets fewer.
MIN_ROUNDS, MAX_ROUNDS, MAX_DRAWS = 199, 9999, 1_000_000
SPLITS_PER_TASK = 200
# Values of t that are closer than this count as equal.
TIE = 1e-4

Pair = tuple[Sequence[float], Sequence[float]]
"""The scores of one task's samples, before and after."""


def mean(values: Sequence[float]) -> float:
    """Return the mean, which does not depend on the values' order."""
    return fsum(values) / len(values)


def interval(values: Sequence[float], top: float = 1) -> tuple[float, float]:
    """Return the Agresti-Coull 95% interval, for any scores from 0 to `top`.

    It adds about two tasks at each end of the scale. Without them, as with a bootstrap, a few
    tasks that happen to agree would claim certainty.
    """
    added = Z_95**2
    size = len(values) + added
    centre = (fsum(values) + top * added / 2) / size
    variance = (fsum(map(mul, values, values)) + top**2 * added / 2) / size - centre**2
    margin = Z_95 * sqrt(variance / size)
    return max(0.0, centre - margin), min(float(top), centre + margin)


def chance_of_drop(pairs: Sequence[Pair], rounds: int = MAX_ROUNDS) -> float:
    """Return the one-sided p-value of a paired permutation test on the t statistic.

    Each round deals every task's samples between the two runs anew. With one sample a task that
    is the sign-flip test; with more, it can also tell a drop on few tasks from noise.
    """
    # Sorted, so that the order of a file cannot change the seeded answer.
    varied = sorted((sorted(a), sorted(b)) for a, b in pairs if len({*a, *b}) > 1)
    if not varied:
        return 1.0
    changes = [mean(after) - mean(before) for before, after in varied]

    # Seeded by the data: one fixed seed would repeat its own luck in every comparison.
    random = Random(repr(changes))
    rounds = min(rounds, max(MIN_ROUNDS, MAX_DRAWS // len(varied)))
    sums = squares = [0.0] * rounds
    for before, after in varied:
        dealt = _deal(before + after, len(after), rounds, random)
        sums = list(map(add, sums, dealt))
        squares = list(map(add, squares, map(mul, dealt, dealt)))
    # Tasks that agree more closely than their own noise allows do so by chance. Without this
    # floor on their spread, such rounds would outdo the collapse of a suite of three tasks.
    # A higher floor would thin the tails of the rounds' t, and so raise false alarms.
    floor = max(mean(squares) * (1 - 1 / len(varied)) / 4, EPSILON)

    def t(total: float, square: float) -> float:
        among_varied = max(square - total**2 / len(varied), floor)
        against_steady = total**2 * (1 / len(varied) - 1 / len(pairs))
        return total / sqrt(among_varied + against_steady)

    seen = t(fsum(changes), fsum(map(mul, changes, changes)))
    as_low = sum(each <= seen + TIE for each in map(t, sums, squares))
    return (1 + as_low) / (1 + rounds)


def _deal(pool: list[float], size: int, rounds: int, random: Random) -> list[float]:
    """For each round, the task's change if `size` random scores of the pool came after."""
    weights = None
    if len(set(pool)) == 2:
        # Pass or fail: the number of passes is hypergeometric, which spares the shuffling.
        low, high = min(pool), max(pool)
        highs, lows = pool.count(high), pool.count(low)
        counts = range(max(0, size - lows), min(highs, size) + 1)
        totals = [high * count + low * (size - count) for count in counts]
        weights = [
            exp(_log_comb(highs, c) + _log_comb(lows, size - c) - _log_comb(len(pool), size))
            for c in counts
        ]
    else:
        totals = [sum(random.sample(pool, size)) for _ in range(SPLITS_PER_TASK)]
    whole = fsum(pool)
    changes = [total / size - (whole - total) / (len(pool) - size) for total in totals]
    return random.choices(changes, weights, k=rounds)


def _log_comb(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)
