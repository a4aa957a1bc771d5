"""Chooses the answer among a reply's blocks. The model's last word counts, in every language."""

import re
from collections.abc import Iterable, Set

from pytest_codeexec.extraction import assembly
from pytest_codeexec.extraction.blocks import Block
from pytest_codeexec.extraction.parts import INPUT, Frame, Part, Piece, squeeze
from pytest_codeexec.extraction.reply import Excerpt
from pytest_codeexec.model import Calls, Sample

HOLDER = "Solution"  # The class whose method may stand for the entry point.

_IN_A_SENTENCE = re.compile(r"`(\w+ [^`(]+\([^`]+)`")
_DOTS = re.compile(
    r"^[ \t]*(?:[#/*;-]+ *\(?(?:\.\.\.|…)|(?:return )?(?:\.\.\.|…)(?![\w\[(]))", re.MULTILINE
)
_TRAILS_OFF = re.compile(
    r"""\n([ \t]*)(?:(?:pass +)?(?:#|//|/\*|--(?!\w+;)|;).*\s*(?:pass|end|\};?|\))?|\"\"\".*)\Z"""
)
_FAKES_INPUT = re.compile(r"\bstdin = .*StringIO\(|\bpatch\(|\bsubprocess\.")
_WRITES = re.compile(r"\b(?:print|stdout|write)\b")
_WORDS = re.compile(r"^[ \t]+[(<\[]?(?:[A-Za-z]+ ){3}[a-z ]+[.)>\]]*$", re.MULTILINE)
_SETS = re.compile(r"(?<=def )\w+|\b\w+(?=(?:, \w+){0,3} = )")
_OWN_METHOD = re.compile(r"self\.(\w+)\(")


def extract(sample: Sample, frame: Frame, blocks: list[Block]) -> Excerpt:
    """The program that a reply's blocks give as their answer."""
    stretches = frame.stretches(blocks)
    is_alone = len(stretches) == 1 and stretches[0].is_enclosed and not frame.starter
    if frame.is_script and is_alone and not stretches[0].text[0].isspace():
        return Excerpt(stretches[0].text)
    found = _pieces(frame, stretches)
    if frame.is_script:
        chosen = _script(frame, found)
        own = [part for piece in chosen for part in piece.parts]
    else:
        chosen, own = _answer(sample, frame, found, blocks)
    position = found.index(chosen[0]) if own and chosen[0] in found else 0
    lenders = {piece for piece in found if piece not in chosen and not piece.has_strays}
    earlier = [piece for piece in found[:position] if piece in lenders]
    later = [p for p in found[position:] if p in lenders and frame.name not in p.defines]
    code = frame.render(sample, assembly.with_helpers(frame, own, earlier, later)) if own else ""
    if not code:
        return Excerpt("", any(block.fenced and not block.closed for block in blocks))
    return Excerpt(code, own[-1].is_broken and not chosen[-1].block.closed and own[-1].stops_short)


def wanted_names(frame: Frame, found: list[Piece]) -> Set[str]:
    """The names whose definition makes a piece the answer."""
    if frame.is_script:
        return set()
    names = {frame.name} - {""}
    if frame.entry_point:
        names.add(frame.entry_point.partition(".")[0].partition("(")[0])
        if issubclass(frame.kind, Calls | None):
            names.add(HOLDER)
    if names:
        return names
    defined = {name for piece in found for name in piece.defines}
    asked = frame.used - frame.builtins
    # A task may ask for a function with a builtin's name, such as `sum`.
    return asked & defined or frame.used & defined or asked


def _pieces(frame: Frame, stretches: list[Block]) -> list[Piece]:
    latest = {part.defines: part for part in frame.prelude}
    pieces = [without_sketches(frame, Piece(b, frame.read(b)), latest) for b in stretches]
    return [piece for piece in pieces if piece.parts]


def without_sketches(frame: Frame, piece: Piece, latest: dict[str, Part]) -> Piece:
    """The piece less its sketches of the `latest` definitions, to which its own are added."""
    whole = []
    known = (frame.builtins, latest)
    for part in piece.parts:
        earlier = latest.get(part.defines) if part.defines else None
        if not earlier or earlier.is_placeholder or not _is_a_sketch(part, earlier, piece, *known):
            latest[part.defines] = part
            whole.append(part)
    return Piece(piece.block, whole)


def _answer(
    sample: Sample, frame: Frame, found: list[Piece], blocks: list[Block]
) -> tuple[list[Piece], list[Part]]:
    """The piece that gives the wanted definition, or its body, and the parts that it makes."""
    wanted = wanted_names(frame, found)
    bodies = [piece for piece in found if frame.is_body(piece, wanted)]
    others = [piece for piece in found if piece not in bodies]
    defining = [piece for piece in others if piece.defines & wanted]
    binding = defining or [piece for piece in others if piece.binds & wanted]
    # What a base model goes on to write after the function is no second attempt.
    if bodies and (not defining or (bodies[0].block.opens_reply and not defining[-1].block.fenced)):
        marked = [p for p in bodies if p.block.fenced or p.block.opens_reply] or bodies
        returning = _last(frame, [piece for piece in marked if piece.has_strays])
        body = max(returning or marked + binding[len(defining) :], key=lambda p: len(p.block.text))
        if body in bodies:
            own = frame.completed(body, sample.cut_off)
            return [body], assembly.without_examples(frame, own, wanted)
    if not binding:  # It may stand in a sentence, or under the name of another language.
        inline = [Block(code) for block in blocks for code in _IN_A_SENTENCE.findall(block.text)]
        doubtful = _pieces(frame, inline + [block for block in blocks if block.language])
        binding = [piece for piece in doubtful if piece.defines & wanted]
    if binding:
        own = frame.restated(binding[-1].parts, wanted)
        return binding[-1:], assembly.without_examples(frame, own, wanted)
    chosen = _unnamed(frame, found)
    own = [part for piece in chosen for part in piece.parts]
    # The task's own stub must not stand in for a missing answer.
    has_a_stub = frame.name or f"def {frame.entry_point}(" in sample.task.header
    if has_a_stub and all(part.is_exact for part in own) and not any(p.defines for p in chosen):
        return [], []
    return chosen, own


def _unnamed(frame: Frame, found: list[Piece]) -> list[Piece]:
    """The last piece that is neither a helper nor a test of the one before."""
    answer: list[Piece] = []
    for piece in found:
        is_helper = any(piece.defines & earlier.needs for earlier in answer)
        is_test = answer and "return" not in piece.block.text and piece.needs - frame.builtins
        if (piece.defines or piece.needs & INPUT) and not (is_helper or is_test):
            answer = [piece]
    return answer or _script(frame, found)


def _script(frame: Frame, found: list[Piece]) -> list[Piece]:
    """The pieces that make up a program which reads its input and prints its answer."""
    found = [p for p in found if not any(_FAKES_INPUT.search(q.code) for q in p.parts)] or found
    reading = [piece for piece in found if piece.needs & INPUT]
    writing = [p for p in found if any(not q.is_exact or _WRITES.search(q.code) for q in p.parts)]
    is_open = found and found[-1].block.fenced and not found[-1].block.closed
    whole = _last(frame, [p for p in reading if p in writing or (is_open and p is found[-1])])
    if not whole and reading and writing:
        return found[found.index(reading[-1]) : found.index(writing[-1]) + 1] or reading[-1:]
    if not whole:
        # Without a parser, a way of reading may have been missed, so the longest piece counts.
        by_length = sorted(writing, key=lambda p: 0 if p.parts[0].is_exact else len(p.block.text))
        return (by_length or found)[-1:]
    # A program that only defines things may be started by the next piece.
    runs = any(not part.is_exact or not (part.defines or part.is_import) for part in whole[0].parts)
    after = found[found.index(whole[0]) + 1 :][:1]
    return whole + [piece for piece in after if not runs and piece.needs & whole[0].defines]


def _last(frame: Frame, found: list[Piece]) -> list[Piece]:
    """The last piece that neither quotes the one before nor leaves a part of it out."""
    answer = found[:1]
    for piece in found[1:]:
        text, earlier = piece.block.text, answer[0]
        variables = {n for p in earlier.parts if p.is_exact and not p.is_inert for n in p.binds}
        leans_on_it = "\n#" in "\n" + text and piece.needs & variables - frame.builtins
        if not (_quotes(text, earlier.block.text) or _DOTS.search(text) or leans_on_it):
            answer = [piece]
    return answer


def _is_a_sketch(later: Part, earlier: Part, piece: Piece, *known: Iterable[str]) -> bool:
    """Whether a definition quotes the earlier one, or leaves some of it to dots or a comment."""
    source = later.source.rstrip()
    stops_early = later.is_broken or later.falls_through()
    if _quotes(source, earlier.source) and (stops_early or not piece.block.closed):
        return True
    if later.is_broken and later.is_exact and not piece.block.closed:
        return False  # The model's last attempt was cut off.
    if later.is_placeholder or any(later.code[d.start()] in " \t" for d in _DOTS.finditer(source)):
        return True
    if later.is_broken:
        return not later.is_exact or "#" in source or bool(_WORDS.search(later.code))
    ending = stops_early and _TRAILS_OFF.search(source[-400:])
    is_shorter = ending and ending[1] and len(source) < len(earlier.source)
    if ending and (is_shorter or not earlier.falls_through()):
        return True
    # It has a comment, and reads variables or methods that only the earlier one sets.
    reads = {*later.needs, *_OWN_METHOD.findall(later.code)} - earlier.needs
    lacks = reads.difference(piece.binds, _SETS.findall(later.code), *known)
    return later.is_exact and "#" in source and not lacks.isdisjoint(_SETS.findall(earlier.code))


def _quotes(part: str, whole: str) -> bool:
    """Whether one text only says again some of the other."""
    part, whole = squeeze(part), squeeze(whole)
    return part != whole and part in whole
