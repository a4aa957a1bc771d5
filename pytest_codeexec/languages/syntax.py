"""What extraction needs to know of a language, and a lexer's view of its text."""

from functools import cache
from typing import Any

from msgspec import Struct

_PARAMETERS = r"\((?:[^(){};]|\([^()]*\))*\)"
TYPED_FUNCTION = (
    r"[^={};]*?(?<![\w.@])(?!(?:if|for|foreach|while|switch|catch)\b)(\w+) ?(?:<[^()]*>)?"
    rf"(?:{_PARAMETERS}){{1,2}}[^(){{}};=]*(?:\{{|=>|$)"
)
"""The head of a function in the languages that write it as C does."""
TYPED_VARIABLE = r"(?!return|[^=]*<<)\w[\w :<>,*&\[\]]*[ *&>](\w+) ?(?:\[\w*\])* ?[={;]"
"""The declaration of a variable in those languages."""

_MOST_LEXED = 20_000
"""Some of Pygments' patterns take quadratic time, so what follows is taken as it stands."""


class Syntax(Struct, frozen=True, kw_only=True):
    """Patterns that tell a program's top-level parts from each other.

    They see code without its comments, in which every character of a string is `"`. `defines`,
    `assigns`, `container`, `imports` and `opening` are matched at the start of a part, with each
    run of white space as one space. An empty pattern matches nothing.
    """

    lexer: str = "text"
    """The name of the language's lexer in Pygments."""
    defines: str = ""
    """A function or type. The last group that matched is its name."""
    assigns: str = ""
    """A variable, named in the same way."""
    container: str = ""
    """A class, in a language whose functions must stand in one."""
    imports: str = ""
    opening: str = ""
    """What may stand only once, at the top of a file, such as a package line."""
    ending: str = ""
    """What turns the rest of a file into text, which would keep the tests from running."""
    reads: str = ""
    """What a program that reads its input has in it."""
    word: str = r"\w+"
    brackets: str = "()[]{}"
    """The pairs that always balance."""
    goes_on: str = "else|catch|finally"
    """The words with which a line continues the statement above it."""
    block_end: str = ""
    """The word that closes a function, if no bracket does."""
    semicolons: bool = False
    """Only `;` and `}` end a statement."""
    overloads: bool = False
    """Functions with different parameters may share a name."""
    spare_block: str = "{"
    """Opens a block that does nothing, for tests that start with `}` where no function is open."""


def mask(text: str, syntax: Syntax) -> str:
    """The text with its comments turned into spaces and its strings into `"`, at equal length."""
    lexed = text[:_MOST_LEXED]
    parts = []
    # Lexers know a comment on the last line only by its line end.
    for _, kind, token in _lexer(syntax.lexer).get_tokens_unprocessed(lexed + "\n"):
        filler = _filler(kind)
        if not filler:
            parts.append(token)
        elif filler == " " and "\n" in token:
            parts.append("\n".join([" " * len(line) for line in token.split("\n")]))
        else:
            parts.append(filler * len(token))
    masked = "".join(parts)
    if len(masked) != len(lexed) + 1:  # A few lexers drop text that is not valid.
        return text
    return masked[:-1] + text[_MOST_LEXED:]


@cache
def _filler(kind: Any) -> str:
    """The character that masks a kind of token. Code has none."""
    from pygments.token import Comment, String

    is_directive = kind in (Comment.Preproc, Comment.PreprocFile)
    if kind in String.Doc or (kind in Comment and not is_directive):
        return " "
    return '"' if kind in String and kind not in String.Interpol else ""


@cache
def _lexer(name: str) -> Any:
    from pygments.lexers import get_lexer_by_name

    # A function's body comes without the tag that starts a file of embedded code.
    return get_lexer_by_name(name, startinline=True)
