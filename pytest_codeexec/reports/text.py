"""Makes anybody's text fit to print: a sample must not steer a terminal or a CI runner."""

import re

from pytest_codeexec.model import clip

CUT_MARK_LENGTH = 30

# Both are compiled on first use, which most runs never come to.
_UNPRINTABLE = (
    "[\x00-\x08\x0b-\x1f\x7f-\x9f"  # Control characters, but for tab and newline.
    "\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff"  # They hide or reorder text.
    "\ud800-\udfff\ufffe\uffff]"  # UTF-8 or XML cannot hold them.
)
_LOG_COMMAND = r"""(?imx)
    ^[^\S\n]*:(?=:)                   # GitHub: ::error::
    | (?<![\w:\[\]>)\\]):(?=:[a-z])   # The same, should the line be wrapped; not x[::n].
    | \#\#(?:vso|teamcity)?(?=\[)     # GitHub, Azure and TeamCity, anywhere in a line.
    | section_(?:start|end)(?=:\d)    # GitLab
"""


def visible(text: str) -> str:
    """Write the characters that would not show as escapes, such as `\\x1b`."""
    if text.replace("\n", "").isprintable():
        return text
    return re.sub(_UNPRINTABLE, lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def safe(text: str) -> str:
    """Make the text visible, and break its CI log commands with a backslash."""
    text = visible(text)
    if "::" in text or "##" in text or "section_" in text.lower():  # The pattern is slow.
        return re.sub(_LOG_COMMAND, r"\g<0>\\", text)
    return text


def one_line(text: str, limit: int) -> str:
    """Make the text safe, on one line of at most `limit` characters."""
    return clip(safe(" ".join(clip(text.strip(), 20 * limit).split())), limit)


def cut(text: str, limit: int) -> str:
    """Keep the text's two ends, about `limit` characters in all, and mark where the rest was."""
    if len(text) <= limit + CUT_MARK_LENGTH:
        return text
    half = limit // 2
    return f"{text[:half]}[... {len(text) - 2 * half:,} characters cut ...]{text[-half:]}"
