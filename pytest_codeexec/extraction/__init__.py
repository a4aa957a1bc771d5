"""From a model's reply to the program that runs. docs/extraction.md describes the rules.

`reply` finds the answer in a reply and `blocks` splits it. `parts` reads each block, which `python`
does with a parser. `choice` picks among them, and `assembly` makes the program.
"""

import re

from msgspec import Struct

from pytest_codeexec.extraction import blocks, choice, reply
from pytest_codeexec.extraction.blocks import Block
from pytest_codeexec.extraction.parts import Frame, Piece
from pytest_codeexec.extraction.python import PythonFrame
from pytest_codeexec.extraction.reply import Excerpt
from pytest_codeexec.memo import Memo
from pytest_codeexec.model import Extraction, Sample, Task

__all__ = ["Extracted", "extract_code", "pytest_codeexec_extract"]

_OPENS_AS_A_REPLY = re.compile(r"\s*(?:```|<[a-z|:_]+>|(?:[A-Z][a-z']+|I)[,.!]?(?: [A-Za-z']+){3})")
_ONLY_COMMENTS = re.compile(r"(?:\s|#.*$)*", re.MULTILINE)
_frames: Memo[Frame] = Memo(1024)


class Extracted(Struct, frozen=True):
    """What a rule took out of a sample's text."""

    code: str | None
    """The whole program, without the task's header or tests. None if the text holds no code."""
    rule: str
    as_given: str | None = None
    """The program that the rule `none` gives, set only where `code` differs from it.

    It is empty where that plainly is no program, so that nothing need run to see it fail.
    """
    cut_off: bool = False
    """The answer visibly stops short."""


def pytest_codeexec_extract(sample: Sample, rule: Extraction) -> Extracted:
    """Apply a built-in rule to a sample."""
    task, text = sample.task, sample.text
    infills = bool(task.suffix and sample.continues)
    if (not text or text.isspace()) and not infills:
        return Extracted(None, rule)
    as_given = task.starter + text + task.suffix if sample.continues else text
    if rule == "none":
        return Extracted(as_given, rule)
    is_reply = _is_plainly_no_program(sample)
    if infills:
        answer = _infilled(sample, rule)
    elif rule == "first-block":
        answer = _first_block(sample, as_given)
    elif task.format and task.tests is None:
        answer = _final_block(text, task.format)
    elif task.language == "python" and _ONLY_COMMENTS.fullmatch(text):
        # As given it is the starter, in a form that many samples share.
        return Extracted(None, rule, task.starter if sample.continues else text)
    else:
        answer = _automatic(sample, is_reply)
    code = answer.text if answer.text.strip() else None
    if code == as_given:
        return Extracted(code, rule, None, answer.cut_off)
    return Extracted(code, rule, "" if is_reply else as_given, answer.cut_off)


def extract_code(text: str, entry_point: str | None = None) -> str | None:
    """The Python program that a reply gives as its final answer, or None if it holds no code."""
    task = Task(id="", entry_point=entry_point)
    return pytest_codeexec_extract(Sample(task, 0, text), "auto").code


def _is_plainly_no_program(sample: Sample) -> bool:
    """Whether a sentence, a tag or a fence stands where no string or comment can hold it."""
    task, text = sample.task, sample.text
    before = task.starter if sample.continues else ""
    if not (_OPENS_AS_A_REPLY.match(text) and before[-1:] in "\n"):
        opening, fence, _ = text.partition("\n```")
        if not fence or _frame(task).quotes_its_marks(text):
            return False
        before += opening
    in_string = before.count('"""') % 2 or before.count("'''") % 2
    return not (in_string or task.format) and before.count("/*") <= before.count("*/")


def _automatic(sample: Sample, is_reply: bool) -> Excerpt:
    """The text as it is if that is code. Else what the blocks of its final answer make."""
    frame, text = _frame(sample.task), sample.text
    program = None if is_reply else frame.as_program(sample, text)
    if program:
        return Excerpt(program)
    if not is_reply and frame.quotes_its_marks(text):
        return choice.extract(sample, frame, [Block(text, closed=False, opens_reply=True)])
    final = reply.final_answer(text)
    found = blocks.split(final.text)
    if not found:
        return Excerpt("", final.cut_off)
    if len(found) == 1 and not found[0].fenced and final.text != text:
        program = frame.as_program(sample, final.text)
    answer = Excerpt(program) if program else choice.extract(sample, frame, found)
    if answer.text:
        return answer
    if sample.continues and frame.name and len(found) == 1 and "  return" in final.text:
        return Excerpt(sample.task.starter + found[0].text)  # It is garbled: show the mistake.
    return Excerpt("", answer.cut_off or final.cut_off)


def _frame(task: Task) -> Frame:
    kind = PythonFrame if task.language == "python" else Frame
    return _frames.get(task.digest, lambda: kind(task))


def _first_block(sample: Sample, as_given: str) -> Excerpt:
    """The first block as it stands, with the starter where that belongs."""
    fenced = _fenced(sample.text)
    if not (fenced and sample.continues and sample.task.starter):
        return Excerpt(fenced[0].text if fenced else as_given)
    frame = _frame(sample.task)
    piece = Piece(fenced[0], frame.read(fenced[0]))
    if frame.name and (frame.name not in piece.binds or frame.is_body(piece, {frame.name})):
        return Excerpt(sample.task.starter.rstrip() + "\n" + fenced[0].text)
    return Excerpt(frame.render(sample, piece.parts))


def _infilled(sample: Sample, rule: Extraction) -> Excerpt:
    """The reply's code between the starter and the suffix, unless it gives the function whole."""
    task = sample.task
    middle, cut_off = reply.final_answer(sample.text)
    fenced = _fenced(middle)
    if fenced:
        middle = fenced[0 if rule == "first-block" else -1].text
        if not task.starter.endswith("\n") or task.suffix.startswith("\n"):
            middle = middle.rstrip("\n")
    signatures = [line for line in task.starter.split("\n") if f" {task.entry_point}(" in line]
    if signatures and signatures[0].partition("(")[0] + "(" in middle:
        return _automatic(sample, is_reply=True)
    return Excerpt("" if cut_off else task.starter + middle + task.suffix, cut_off)


def _final_block(text: str, format: str) -> Excerpt:
    answer = reply.final_answer(text)
    fenced = _fenced(answer.text)
    tagged = [block for block in fenced if block.language.startswith(format)]
    fitting = tagged or [block for block in fenced if not block.language] or fenced
    return Excerpt((fitting[-1].text if fitting else answer.text).strip(), answer.cut_off)


def _fenced(text: str) -> list[Block]:
    found = blocks.at_fences(reply.with_newlines(text))
    return [block for block in found if block.fenced and block.text.strip()]
