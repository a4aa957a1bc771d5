"""Makes a program of an answer: takes its examples out, and brings in what it needs."""

from collections import defaultdict
from collections.abc import Iterable, Set

from pytest_codeexec.extraction.parts import ANY_NAME, INPUT, SETTING, TRIAL, Frame, Part, Piece


def without_examples(frame: Frame, answer: list[Part], wanted: Set[str]) -> list[Part]:
    """The answer without what tries it out, and without a tail that may not parse.

    Where there is either, all goes that follows the answer and that neither it nor its tests need.
    """
    if all(part.is_inert and part.is_exact for part in answer):
        return answer
    ends = [n + 1 for n, part in enumerate(answer) if part.defines in wanted][-1:]
    ends = ends or [n + 1 for n, part in enumerate(answer) if part.binds & wanted]
    if not ends or answer[ends[0] - 1].is_broken:
        return answer
    head, tail = answer[: ends[0]], answer[ends[0] :]
    printed = {name for p in tail if p.is_exact and "print" in p.needs for name in p.needs}
    misspelt = printed.difference(frame.builtins, *(part.binds for part in answer))
    flow = [(part.needs, part.binds) for part in answer]
    trying = _spread(misspelt | wanted | INPUT | {TRIAL}, flow)
    asking = _spread(INPUT, flow) - wanted
    harmful = {p for p in tail if _is_harmful(p, wanted, asking if p.is_exact else trying)}
    gives = _gifts(frame, [part for part in answer if part not in harmful], wanted)
    # Without a parser, any name may be one that the head needs in order to compile.
    guessed = {name for part in head if not part.is_exact for name in part.needs}
    needed = _needed(guessed | wanted | frame.used | {ANY_NAME, SETTING}, gives)
    # Lines that fell out of the answer's body are a fault in the answer, and stay.
    needed.update(part for part in tail[:1] if part.is_stray and part.is_exact)
    spare = {part for part in answer if not part.is_inert} - needed
    examples = {part for part in spare if part.needs & trying and not part.is_broken}
    faults = [p for p in tail if p not in needed and (p.is_broken or p.is_stray or not p.is_exact)]
    if not (harmful or examples or faults):
        return answer
    examples.update(part for part in spare if "open" in part.needs)
    return [p for p in head if p not in examples] + [p for p in tail if p in needed]


def _is_harmful(part: Part, wanted: Set[str], shunned: Set[str]) -> bool:
    """Whether a part that follows the answer has to go, even if the answer seems to need it."""
    if part.is_import:
        return part.binds <= wanted  # The reply shows the answer's use from another file.
    if part.defines and ANY_NAME not in part.binds:
        return False
    takes_its_name = part.name in wanted and part.head.startswith(f"{part.name} = {part.name}(")
    return takes_its_name or bool(part.needs & shunned)


def with_helpers(
    frame: Frame, answer: list[Part], earlier: list[Piece], later: list[Piece]
) -> list[Part]:
    """The answer with what it and its tests need from other pieces, each in its latest version."""
    own = {name for part in answer for name in part.binds} - {ANY_NAME}
    if not later and all(part.binds <= own for piece in earlier for part in piece.parts):
        return answer
    names = {SETTING}.union(frame.used, *(part.needs for part in answer))
    # A later piece corrects helpers, unless it serves some other function.
    helpers = names - {part.defines for part in answer if part.needs & INPUT}
    corrections = [part for piece in later if piece.defines <= helpers for part in piece.parts]
    new = {p.defines: p for p in corrections if _may_lend(p, own) and not p.is_placeholder}
    answer = [new.get(part.defines, part) if part.defines else part for part in answer]
    gives: dict[Part, Set[str]] = {part: {name} - own for name, part in new.items() if name}
    known = own.union(new)
    for parts in [*(p.parts for p in reversed(earlier)), frame.prelude, *(p.parts for p in later)]:
        sound = [part for part in parts if _may_lend(part, own)]
        offered = {name for part in sound for name in part.binds} - known - {ANY_NAME}
        gives = {part: gift & offered for part, gift in _gifts(frame, sound).items()} | gives
        known |= offered
    taken = _needed(names.union(*(part.needs for part in answer)), gives)
    unknown = names.union(*(part.needs for part in taken)) - known - frame.builtins - {SETTING}
    lent = []
    for piece in [*earlier, *later]:
        # An import that does not show its names comes where it may be missed.
        serves = not taken.isdisjoint(piece.parts) or all(part.is_import for part in piece.parts)
        for part in piece.parts:
            is_missed = unknown and piece in earlier if part.is_exact else serves
            if part in taken or (part.is_import and ANY_NAME in part.binds and is_missed):
                lent.append(part)
    first = [part for part in lent if part.is_import or SETTING in part.binds]
    rest = [part for part in lent if part not in first]
    given = {name for part in rest for name in part.binds}
    first_use = next((n for n, part in enumerate(answer) if part.needs & given), len(answer))
    return [*first, *answer[:first_use], *rest, *answer[first_use:]]


def _may_lend(part: Part, own: Set[str]) -> bool:
    """Without a parser, only a whole definition or variable is known to be no example."""
    is_named = part.defines or (part.name and not part.needs & own)
    return part.is_exact or bool(is_named and not part.is_broken)


def _gifts(frame: Frame, parts: list[Part], wanted: Set[str] = frozenset()) -> dict[Part, Set[str]]:
    """The names that each part gives a value, also by calling a helper that changes them."""
    variables = {name for part in parts if not part.is_inert for name in part.binds}
    helpers = {part.defines: part for part in parts if part.defines not in wanted}
    gives = {part: part.binds for part in parts}
    for part in parts:
        if not part.is_inert:
            actors = [part, *(helpers[name] for name in part.needs if name in helpers)]
            changed = {name for actor in actors for name in actor.changes(variables, wanted)}
            # A statement that works on a variable is taken to do nothing else.
            binds = part.binds - {ANY_NAME} if changed & variables else part.binds
            gives[part] = (binds | changed) - frame.builtins  # `max = 3` belongs to an example.
    return gives


def _needed(names: Set[str], gives: dict[Part, Set[str]]) -> set[Part]:
    """The parts that give these names their values, and those that they need in turn."""
    names = _spread(names, [(gift, part.needs) for part, gift in gives.items()])
    return {part for part, gift in gives.items() if gift & names}


def _spread(names: Set[str], links: Iterable[tuple[Set[str], Set[str]]]) -> set[str]:
    """These names and all that they lead to. A link leads from its first names to its second."""
    leads = defaultdict(list)
    for sources, targets in links:
        for name in sources:
            leads[name].append(targets)
    found, waiting = set(names), list(names)
    while waiting:
        for targets in leads.pop(waiting.pop(), ()):
            waiting += targets - found
            found |= targets
    return found
