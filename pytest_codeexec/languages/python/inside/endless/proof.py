"""The proof by induction.

Run the copy of a loop until its state has the shape that it began with, and call those turns a
round. Guess that each number stays or moves by the same stride in every round. Then run one round
on stand-ins for round n. If it gets through, and leaves the guess for round n + 1, so does every
round. Only that run carries the proof: a bad guess merely fails it.
"""

import ast
from types import FrameType
from typing import Any, NamedTuple

from .replica import Replica, State
from .values import (
    Counter,
    Deadline,
    Doubt,
    Foreign,
    Pile,
    SomeFloat,
    SomeInt,
    counter,
    line_of,
    require,
)

LONGEST_ROUND = 32


class Proof(NamedTuple):
    """A loop that never ends, and why."""

    line: int
    detail: str
    piles_up: bool
    """Whether the loop may use ever more memory."""


def prove(frame: FrameType, loop: ast.While, tree: ast.Module, deadline: Deadline) -> Proof:
    """Prove that `loop` never ends, given `frame` at its top. Any exception is a doubt."""
    replica = Replica(frame, loop, tree, deadline)
    states = [replica.start]
    variables = State(replica.start.variables).variables
    for turns in range(1, LONGEST_ROUND + 1):
        variables = replica.run(variables, 1)
        states.append(State(variables))
        if states[-1].shape != replica.start.shape:
            continue
        guess = list(map(_guess, replica.start.numbers, states[-1].numbers))
        try:
            guessed = _induce(replica, guess, turns)
        except Exception:  # noqa: BLE001  A longer round may still do.
            continue
        detail = _explain(loop, replica.assigned, guessed, states)
        return Proof(loop.lineno, detail, replica.start.has_pile)
    raise Doubt


def _guess(first: Any, second: Any) -> Any:
    if type(first) is type(second) is int:
        return counter(first, second - first)
    return first if _follows(first, second) else _any_like(first)


def _any_like(number: Any) -> Any:
    return SomeFloat() if isinstance(number, (float, SomeFloat)) else SomeInt()


def _follows(before: Any, after: Any) -> bool:
    """Whether `after` is what the guess `before` stands for one round later."""
    if type(before) in (SomeInt, SomeFloat):
        return True  # The shape says that it is still an int, or a float.
    if type(before) is not type(after):
        return False
    if type(before) is float:
        return bool(before.hex() == after.hex())  # Tells -0.0 from 0.0.
    start, stride = line_of(before)
    return line_of(after) == (start + stride, stride)


def _induce(replica: Replica, guess: list[Any], turns: int) -> dict[str, Any]:
    """Return the guess that holds, as variables. Raises if none does."""

    def guessed() -> dict[str, Any]:
        numbers = iter(guess)
        return State(replica.start.variables, lambda _: next(numbers)).variables

    while True:
        after = State(replica.run(guessed(), turns))
        require(after.shape == replica.start.shape)
        held = list(map(_follows, guess, after.numbers))
        if all(held):
            return guessed()
        # A sum of counters, say, is no counter. It may be anything if the loop never looks at it.
        guess = [old if ok else _any_like(old) for old, ok in zip(guess, held, strict=True)]


def _explain(
    loop: ast.While, assigned: set[str], guessed: dict[str, Any], states: list[State]
) -> str:
    """Say what the variables of the loop's conditions do, first those that it assigns to."""
    tests = [loop.test]
    if isinstance(loop.test, ast.Constant):
        tests = [node.test for node in ast.walk(loop) if isinstance(node, ast.If)]
    names = [node.id for test in tests for node in ast.walk(test) if isinstance(node, ast.Name)]
    facts = [
        f"`{name[:40]}` {_course(guessed[name], [state.variables.get(name) for state in states])}"
        for name in sorted(dict.fromkeys(names), key=lambda name: name not in assigned)
        if type(guessed.get(name, Foreign(None))) is not Foreign
    ]
    return f"never ends: line {loop.lineno}, {', '.join(facts[:2]) or 'nothing leaves the loop'}"


def _course(guess: Any, values: list[Any]) -> str:
    measure = guess.length if type(guess) is Pile else guess
    if type(measure) is Counter:
        return "keeps growing" if measure.stride > 0 else "keeps falling"
    if type(guess) is Pile:
        return "keeps its length"
    try:
        before, shown = repr(guess), set(map(repr, values))
    except Exception:  # noqa: BLE001  It holds stand-ins.
        return "changes to no effect"
    if shown != {before}:
        return f"repeats every {len(values) - 1} turns"
    return f"stays {before}" if len(before) <= 40 else "stays the same"
