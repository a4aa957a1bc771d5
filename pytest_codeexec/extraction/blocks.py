"""Splits an answer into blocks: at Markdown's fences, and out of a JSON object."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import msgspec

from pytest_codeexec.extraction.reply import LOOKS_LIKE_CODE, is_quoted
from pytest_codeexec.languages import catalog

_TIDY_FENCES = re.compile(r"```(?<![^\n]```)([\w+#]*)\n([^`]*(?:``?[^`]+)*)(?<=\n)```(?![^\n])")
_FENCE = re.compile(r"`{3,}(?: *`{3,})?|~{3,}")
_MARGIN = re.compile(r"([ \t>]*)((?:[-+]|\d{1,3}[.)]) +)?")
_INFO = re.compile(
    r"""\ *[{.]{0,2}(?P<tag>[\w+#/-]+(?:\.\w+)?)
    (?P<attributes>(?:[}:,].*|\ (?:[\w-]+=["'{\d].*|\{.*\}|[\w/-]+\.\w+))?\s*$)?""",
    re.VERBOSE,
)
_TAGGED_FENCE = re.compile(r"^(?=[ \t>]*(?:```|~~~)\w)", re.MULTILINE)
_BARE_FENCE = re.compile(r"^[ \t>]*(?:```|~~~)$", re.MULTILINE)
_LONG_STRING = re.compile(r"""(?:^|[=(,:]|return)[ \t]*[rbf]?(\"\"\"|''').*?\1""", re.M | re.DOTALL)
_HIDDEN = "\ufdd0"  # Unicode keeps this code point for a program's own use.
_LABEL = re.compile(r"\s*([\w+#./-]+):?[ \t]*\n(?=\s*\S)")
_JSON_OBJECT = re.compile(r'\n ?\{\s*"')
_CODE_IN_JSON = re.compile(
    r'"(?:(?:\w{1,20}_)?code|solution|program|answer)"\s*:\s*("(?:[^"\\]|\\.)*")'
)


class Block(NamedTuple):
    """A fenced block, or the text between two of them."""

    text: str
    fenced: bool = False
    language: str = ""
    """The catalog's name for the fence's tag, else the tag in lower case."""
    closed: bool = True
    """False where the reply ends inside it."""
    opens_reply: bool = False

    @property
    def is_enclosed(self) -> bool:
        """Whether the reply has both its fences, so that all of it is meant as code."""
        return self.fenced and self.closed and not self.opens_reply

    def may_be(self, language: str) -> bool:
        """Whether its tag names this language or none."""
        return self.language in ("", language)


def split(text: str) -> list[Block]:
    """The parts of the text that are not blank, in order."""
    blocks = [part for block in at_fences(text) for part in (block, *_from_json(block))]
    return [block for block in blocks if block.text.strip()]


def at_fences(text: str) -> list[Block]:
    """The fenced blocks, and the text between them."""
    parts = _TIDY_FENCES.split(text)
    in_string = any(part.count('"""') % 2 or part.count("'''") % 2 for part in parts[:-1])
    if text.count("```") == len(parts) // 3 * 2 and "~~~" not in text and not in_string:
        # The usual reply. Markdown would find the same, at several times the cost.
        blocks = [Block(parts[0], opens_reply=True)]
        for tag, code, after in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            blocks += [_fenced(code, tag), Block(after)]
        return [*blocks[:-1], blocks[-1]._replace(closed=False)]
    # A fence with a tag opens a block even where the model has not closed the one before.
    first, *others = _TAGGED_FENCE.split(_as_markdown(text))
    blocks = _parse("```\n" + first)[1:] if _begins_inside_a_fence(first) else _parse(first)
    for section in others:
        blocks[-2:] = [block._replace(closed=True) for block in blocks[-2:]]
        blocks += _parse(section)
    blocks[0] = blocks[0]._replace(opens_reply=True)
    return [block._replace(text=block.text.replace(_HIDDEN, "")) for block in blocks]


def _as_markdown(text: str) -> str:
    """The text with every fence three marks long and on a line of its own."""
    text = _LONG_STRING.sub(lambda string: string[0].replace("`", "`" + _HIDDEN), text)
    lines = text.split("\n")
    return "\n".join(map(_mended, lines, [*lines[1:], ""]))


def _mended(line: str, following: str) -> str:
    """The line, broken before and after its fence if it has one and does not just speak of one."""
    fence = _FENCE.search(line)
    if not fence or (is_quoted(fence) and not line.startswith("##")):
        return line
    before, after, mark = line[: fence.start()], line[fence.end() :], fence[0][:3]
    info = _INFO.match(after)
    tag = ""
    if info and (info["attributes"] is not None or catalog.find(info["tag"])):
        tag, after = catalog.canonical(info["tag"]), after[info.end() :]
    code, closing, rest = after.partition(mark)
    if margin := _MARGIN.fullmatch(before):
        indent = margin[1] + " " * len(margin[2] or "")
        if ">" not in indent and not following.startswith(indent):
            indent = ""  # Markdown would take it from some lines of the code and not from others.
        # Without an empty line, a deeply indented fence would only continue a paragraph.
        opening = indent + mark + tag if ">" in indent else f"\n{indent}{mark}{tag}"
    else:
        ends_code = not tag and not closing and after[:1] in " <" and before[-1] != " "
        stands_apart = not after.strip() or ends_code or (tag and LOOKS_LIKE_CODE.search(code))
        if not stands_apart or mark == "~~~" or not before.strip(" \t/*#!-"):
            return line
        opening = f"{before}\n{mark}{tag}"
    return "\n".join([opening, *(part.strip() for part in (code, closing, rest) if part.strip())])


def _begins_inside_a_fence(text: str) -> bool:
    """Whether the prompt has opened a fence, so that the text's first one ends code."""
    before, *others = _BARE_FENCE.split(text)
    introduces = before.rstrip().endswith((":", ".", ">", "**"))
    return len(others) % 2 == 1 and not introduces and bool(LOOKS_LIKE_CODE.search(before))


@cache
def _markdown() -> Any:
    from markdown_it import MarkdownIt

    markdown = MarkdownIt("zero").enable(["fence", "blockquote"]).disable(["normalize", "inline"])
    markdown.parse("")  # It builds its tables at first use, which is not safe among threads.
    return markdown


def _parse(text: str) -> list[Block]:
    lines = text.removesuffix("\n").split("\n")
    blocks = []
    position = 0
    for token in _markdown().parse("\n".join(lines) + "\n"):
        if token.type == "fence" and token.map:
            start, end = token.map
            closed = end - start > token.content.count("\n") + 1 or end < len(lines)
            blocks.append(Block("\n".join([*lines[position:start], ""])))
            blocks.append(_fenced(token.content, token.info, closed))
            position = end
    return [*blocks, Block("\n".join(lines[position:]), closed=False)]


def _fenced(code: str, tag: str = "", closed: bool = True) -> Block:
    """A fenced block, less a first line that only names its language or file."""
    label = _LABEL.match(code)
    if label and catalog.find(label[1]):
        code, tag = code[label.end() :], tag or label[1]
    return Block(code.rstrip() + "\n", True, catalog.canonical(tag), closed)


def _from_json(block: Block) -> Iterator[Block]:
    """The code in a reply such as {"code": "..."}."""
    if block.may_be("json") and _JSON_OBJECT.search("\n" + block.text):
        for string in _CODE_IN_JSON.findall(block.text):
            with suppress(msgspec.DecodeError):
                code = msgspec.json.decode(string.replace("\n", "\\n"), type=str)
                yield from at_fences(code) if "```" in code else [_fenced(code)]
