"""Takes away what surrounds a reply's answer: reasoning, special tokens and tags."""

import re
from collections.abc import Iterator
from typing import NamedTuple


class Excerpt(NamedTuple):
    """Text on its way from a reply to a program. Empty where there is none."""

    text: str
    cut_off: bool = False


LOOKS_LIKE_CODE = re.compile(r"```|~~~|\w\(|[{;]$| = |^\s*return\b|^(?:  |\t)", re.MULTILINE)

# Every mark of reasoning begins with "<", so that a search skips quickly through a long text.
_THOUGHT = r"(?:\w{1,12}:)?(?:think|thinking|thoughts?|reasoning|analysis|scratchpad|reflection)"
_REASONING = re.compile(
    rf"""<(?: (?P<opens> {_THOUGHT}> | \|(?:begin_of_thought|start_thinking)\|> | \|im_start\|>think
                       | \|channel\|>(?:analysis|commentary) | \|channel>thought )
            | /{_THOUGHT}> | \|(?:end_of_thought|end_thinking)\|> | \|im_start\|>answer
            | \|channel\|>final | channel\|> )""",
    re.VERBOSE | re.IGNORECASE,
)
_OTHER_SPELLING = re.compile(r"[\[◁](/?)(?:THINK\]|think▷)")
_ONLY_TOKENS = re.compile(r"(?:\s|<[^<>\s]*>)*")
_ECHOED_PROMPT = re.compile(
    r"\s*(?:<[^<>\s]*>\s?)??(?:\[INST\]|<[\w|\uff5c]*>?(?:user|system))"
    r".*?(?:\[/INST\]|<[\w|\uff5c]*>?(?:assistant|model)(?:[|\uff5c]>)?)",
    re.DOTALL | re.IGNORECASE,
)
_TOKEN = re.compile(
    r"""<(?: (?: [|\uff5c][\w▁:-]+[|\uff5c]? | [\w▁]+[|\uff5c] | \[[\w▁]+\] | [a-z]+:[a-z_]+
               | (?<!\w<)s | /s | [be]o[st] | EOT | pad | \w+_of_turn | file_sep | fim_[a-z]+
               | /answer(?!(?s:.*?)</answer>) ) >(?:assistant\b|model\b)?
           | (?:[|\uff5c\[/][\w▁|\uff5c\]]* | \w+[|:]\w* | \w+>)\s*\Z  # The last, or half of it.
           | (?:(?<=[)};]<)|(?<=[)};][ ]<))[a-z_]+> )""",  # After the end of a statement.
    re.VERBOSE,
)
_SQUARE_TOKEN = re.compile(r"\[(?:(?<![\w\])]\[)(?:DONE|END|/?INST)\]|\|\w+\|\]|e~\[)")
_NEXT_PROMPT = re.compile(r"\n(?:### (?:Instruction|Human|User)|QUESTION):")
# A tag opens at the start of a line or after a sentence, which a type's parameter does not.
_TAG = re.compile(
    r"""(?:^[ ]?|(?<=>)[ ]?|(?<=[.!:])[ ])
        (?:<[A-Za-z][a-z_]{2,}(?:\ \w+="[^<>\n]*")?>|\[[A-Z]{4,}\])[ ]*
      | (?:</[A-Za-z_]+>|\[/[A-Z]+\]) [ ]* (?=$|<|\.|[A-Z]) | \\(?:begin|end)\{code\}""",
    re.VERBOSE | re.MULTILINE,
)
_ANGLE_TAG = re.compile(r"<[/\w]")
_LITERAL = re.compile(r"""(?<!\w)[rbf]{0,2}(["'])(?:(?!\1).)*\1(?!\w)|(?<!`)`[^`]+`(?!`)""")
_IN_COMMENT = re.compile(r"(?:^|\s)(?:#|//) (?:.* )?$")
_IN_QUOTES = re.compile(
    r"""\s*(?:BEGIN\s*)?('''|\"\"\"|['"`](?=def |class |import |from ))"""
    r"(?:python\n)?(.*)\1\s*(?:DONE\s*)?",
    re.DOTALL,
)
_LOOK_AROUND = 200


def final_answer(text: str) -> Excerpt:
    """What the reply says between the end of its reasoning and the end of its turn."""
    text = with_newlines(text.removeprefix("\ufeff"))
    echo = _ECHOED_PROMPT.match(text)
    if echo:
        text = text[echo.end() :]
    if "THINK]" in text or "think▷" in text:  # Quicker than the search.
        text = _OTHER_SPELLING.sub(r"<\1think>", text)
    text, cut_off = _without_reasoning(text.replace("assistantfinal", "</think>"))
    for marks in (_TOKEN, _SQUARE_TOKEN, _NEXT_PROMPT):
        text = _until_the_end(marks, text)
    if _ANGLE_TAG.search(text) or any(sign in text for sign in ("[BEGIN]", "[/", "{code}")):
        ends = [0, *(end for tag in _in_the_open(_TAG, text) for end in tag.span()), len(text)]
        text = "\n".join(text[start:end] for start, end in zip(ends[::2], ends[1::2], strict=True))
    quoted = _IN_QUOTES.fullmatch(text) if "\n" in text else None
    if quoted and (quoted[1] in ("'", '"') or quoted[1] not in quoted[2]):
        text = quoted[2]  # A few-shot prompt has taught the model to put quotes around its code.
    return Excerpt(text, cut_off)


def with_newlines(text: str) -> str:
    """The text with every kind of line ending turned into a line feed."""
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _in_the_open(marks: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """The marks that stand outside strings, comments and closed fences."""
    if not marks.search(text):
        return
    totals = {pair: text.count(pair) for pair in ("```", '"""', "'''")}
    seen = dict.fromkeys(totals, 0)
    position = 0
    for mark in marks.finditer(text):
        for pair in seen:
            seen[pair] += text.count(pair, position, mark.start())
        position = mark.start()
        enclosed = any(count % 2 and count < totals[pair] for pair, count in seen.items())
        if not enclosed and not is_quoted(mark):
            yield mark


def is_quoted(mark: re.Match[str]) -> bool:
    """Whether a mark stands in a string, in inline code, or among the words of a comment."""
    before, after = _line_around(mark)
    if after.strip() and _IN_COMMENT.search(before):
        return True
    literals = _LITERAL.finditer(f"{before} {after}")
    return any(literal.start() < len(before) < literal.end() for literal in literals)


def _line_around(mark: re.Match[str]) -> tuple[str, str]:
    before = mark.string[max(mark.start() - _LOOK_AROUND, 0) : mark.start()]
    after = mark.string[mark.end() : mark.end() + _LOOK_AROUND]
    return before.rpartition("\n")[2], after.partition("\n")[0]


def _without_reasoning(text: str) -> Excerpt:
    kept = []
    position = 0
    thinking = False
    for mark in _REASONING.finditer(text):
        if not _counts(mark, thinking):
            continue
        opened_by_the_prompt = position == 0 and not mark["opens"] and not _is_stray(mark)
        if not (thinking or opened_by_the_prompt):
            kept.append(text[position : mark.start()])
        position = mark.end()
        thinking = bool(mark["opens"])
    if thinking and "\n<answer>\n" in text[position:]:
        position, thinking = text.rindex("\n<answer>\n"), False
    if not thinking:
        kept.append(text[position:])
    return Excerpt("".join(kept), thinking)


def _counts(mark: re.Match[str], thinking: bool) -> bool:
    """Whether a mark of reasoning gives the reply its structure, and is not just mentioned."""
    if thinking:
        return not mark["opens"] and not is_quoted(mark)
    before = _line_around(mark)[0]
    if is_quoted(mark) or before.startswith(("    ", "\t")):
        return False
    return not mark["opens"] or before.strip()[-1:] in ">.!?:`"


def _is_stray(mark: re.Match[str]) -> bool:
    """Whether a closing mark that nothing opened follows the answer, and not the reasoning."""
    before, after = mark.string[: mark.start()].strip(), mark.string[mark.end() :]
    if before.startswith("```") or _ONLY_TOKENS.fullmatch(after):
        return True
    return before.endswith("```") and not LOOKS_LIKE_CODE.search(after)


def _until_the_end(marks: re.Pattern[str], text: str) -> str:
    """The text up to the first mark that follows code. Marks before any code are left out."""
    kept: list[str] = []
    position = 0
    for mark in _in_the_open(marks, text):
        said = text[position : mark.start()]
        position = mark.end()
        follows_code = LOOKS_LIKE_CODE.search(said) and "begin_of" not in mark[0]
        if follows_code or (said.strip() and "endoftext" in mark[0]):
            return "".join(kept) + said
        if said.strip():
            kept.append(said + "\n")
    return "".join(kept) + text[position:]
