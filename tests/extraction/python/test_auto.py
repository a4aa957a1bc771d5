"""The rule `auto` on Python replies. All are model-written for these tests, and safe to run."""

import json
import textwrap

import pytest

from pytest_codeexec.extraction import extract_code, pytest_codeexec_extract
from pytest_codeexec.model import Calls, Sample, Script, Streams, Targets, Task

STARTER = 'import math\n\n\ndef side(area):\n    """Return the side of a square."""\n'
SIDE = Task("side", Script("assert side(49) == 7"), starter=STARTER, entry_point="side")
BODY = "    root = math.sqrt(area)\n    return root\n"
RIGHT = "def side(area):\n" + BODY
WRONG = "def side(area):\n    return area / 4\n"


def fenced(code, tag="python"):
    return f"```{tag}\n{code}```\n"


def auto(text, task=SIDE, continues=True):
    return pytest_codeexec_extract(Sample(task, 0, text, continues), "auto")


def value(text, expression="side(49)", task=SIDE, continues=True):
    space = {"__name__": "sample"}
    exec(auto(text, task, continues).code, space)
    return eval(expression, space)


FENCES = {
    "untagged": "This does it:\n\n" + fenced(RIGHT, ""),
    "tildes": f"~~~py\n{RIGHT}~~~\nThat's it.",
    "longer": f"`````python\n{RIGHT}`````",
    "longer, closed short": f"````python\n{RIGHT}```\nThat is all of it.",
    "in a list": "1. Root:\n\n" + textwrap.indent(fenced(RIGHT, "Python3"), "   ") + "2. Done.",
    "on a list's line": "- " + textwrap.indent(fenced(RIGHT), "  ")[2:],
    "in a quotation": textwrap.indent(fenced(RIGHT), "> "),
    "only the fence indented": f"  ```python\n{RIGHT}  ```",
    "after prose": f"Here's the function: ```python\n{RIGHT}``` and that's it.",
    "after a heading": f"### Answer ```python\n{RIGHT}```",
    "before code": f"```python {RIGHT}```",
    "untagged, before code": f"```{RIGHT}```",
    "after code": f"```python\n{RIGHT.rstrip()}```\nIt's short.",
    "on one line": "Use ```python def side(area): return area ** 0.5``` for that.",
    "on one line, untagged": "Use ```def side(area): return area ** 0.5``` for that.",
    "single backticks": "Simply `def side(area): return area ** 0.5` will do.",
    "attributes": fenced(RIGHT, 'python title="side.py"'),
    "braces": fenced(RIGHT, "{.python}"),
    "file name": fenced(RIGHT, "python:src/side.py"),
    "space before the tag": fenced(RIGHT, " python"),
    "tag on its own line": fenced("python\n" + RIGHT, ""),
    "wrong tag": fenced(RIGHT, "text"),
    "inside markdown": f"````markdown\nCode:\n{fenced(RIGHT)}````",
    "doubled": f"```python\n```python\n{RIGHT}```\n```",
    "closing only": RIGHT + "```\nLet me know (if it's wrong.",
    "closing only, then an example": BODY + "```\nTry:\n" + fenced("print(side(input()))\n"),
    "closing only, after code": BODY.rstrip() + "```\nThat's it.",
    "unclosed": f"Sure.\n```python\n{RIGHT}",
    "unclosed, then prose": f"```python\n{RIGHT}\nThis takes the root of it.",
    "mentioned": f"I'll put it in ``` fences, as ```python blocks do.\n{fenced(RIGHT)}",
    "mentioned, then untagged": "I'll use ``` fences for it.\n" + fenced(RIGHT, "") + "Done.",
    "in a string": fenced(f"MARK = '''\n```\nx\n```\n'''\n{RIGHT}assert MARK\n"),
    "in a docstring": fenced(f'def side(area):\n    """\n    ```\n    x\n    ```\n    """\n{BODY}'),
    "quotes in prose": f'A docstring starts with """ here.\n{fenced(STARTER + BODY)}',
    "quotes for a fence": f"'''python\n{RIGHT}'''",
    "one backtick for a fence": f"`{RIGHT}`",
    "CRLF": ("Here:\n" + fenced(RIGHT)).replace("\n", "\r\n"),
    "byte-order mark": "\ufeff" + RIGHT,
}
TAGS = {
    **{
        tag: f"<{tag}>\n{fenced(WRONG)}</{tag}>\n{BODY}"
        for tag in ("think", "thinking", "reasoning", "THOUGHT", "seed:think")
    },
    "no opening tag": f"I'd write:\n{fenced(WRONG)}It's wrong.</think>Here's it:\n{fenced(BODY)}",
    "mistral": f"[THINK]{fenced(WRONG)}[/THINK]{fenced(BODY)}",
    "harmony": f"<|channel|>analysis<|message|>{fenced(WRONG)}<|end|><|start|>assistant"
    f"<|channel|>final<|message|>{fenced(BODY)}<|return|>",
    "channel": f"<|channel>thought\n{fenced(WRONG)}<channel|>{RIGHT}",
    "harmony without its tokens": f"analysisWe try.\n{fenced(WRONG)}assistantfinal{fenced(BODY)}",
    "thinks again": f"{fenced(RIGHT)}<think>\nOr:\n{fenced(WRONG)}</think>\nI'll keep it.",
    "tags in strings": fenced(f"{RIGHT}A = '</think>'\nB = \"<|im_end|>\"  # <think>\n"),
    "tag in a comment": fenced(f"def side(area):\n    # drop </think> and </s> here\n{BODY}"),
    "BEGIN and DONE": f"[BEGIN]\n{RIGHT}[DONE]\n",
    "DONE, then the next task": f"{RIGHT}[DONE]\nYou are an expert.\n[BEGIN]\n{WRONG}[DONE]",
    "BEGIN, in quotes": f"[BEGIN]\n '{RIGHT.rstrip()}' \n[DONE]",
    "PYTHON": f"[PYTHON]\n{RIGHT}[/PYTHON]\n[TESTS]\nassert side(4) == 3\n[/TESTS]",
    "code": f"Call <code>side</code> so: <code>{RIGHT.rstrip()}</code>",
    "answer": f"<think>Hm.</think><answer>{RIGHT}</answer>",
    "answer around a fence": f"<answer>\n{fenced(RIGHT)}</answer>\nNot this:\n{fenced(WRONG)}",
    "answer closes the reasoning": f"<think>\n{fenced(WRONG)}<answer>\n{RIGHT}</answer>",
    "answer that points elsewhere": f"<answer>See below.</answer>\n{fenced(RIGHT)}",
    "lost fence": "python\n" + RIGHT,
    "headings that parse": f"Solution\n\n{RIGHT}\nExplanation",
    **{
        token: f"{BODY.rstrip()}{token}{WRONG}"
        for token in ("<|endoftext|>", "<|im_end|>", "</s>", "<end_of_turn>", "<|EOT|>")
    },
    **{
        f"last token {token!r}": BODY.rstrip() + token
        for token in (
            *(
                "<turn|>",
                "<[end\u2581of\u2581sentence]>",
                "<seed:eos>",
                "<eos>",
                "<EOT>",
                " <step>",
            ),
            *(
                "<\uff5cend\u2581of\u2581sentence\uff5c>",
                "<|end|>\n",
                "\n<step>\n",
                "<eom>" * 3,
                "[e~[",
            ),
            *(
                "<|im_end",
                "<|endoftext|",
                "<|",
                "</s",
                "<end_of_turn",
                "<seed:e",
                "<\uff5cend\u2581of",
            ),
            *(
                "<extra_id_1>",
                "<SPECIAL_12>",
                "<|eot-id|>",
                "<|role_end|>",
                "[|endofturn|]",
            ),
            *(" <step> Source: assistant\nDestination: user", "<im_end>\nThe next one."),
        )
    },
    **{
        f"stray {text!r}": text.format(fenced(RIGHT), RIGHT)
        for text in (
            *("{}</think>", "<think>Hm.</think>\n{}</think>", "Hm.\n</think>\n{}\n</think>\n"),
            *("[THINK]Hm.[/THINK]{}[/THINK]", "Here:\n{}</think>\nI hope it helps.", "{1}</think>"),
            *(
                "<think>Hm.</think>{1}</think><|im_end|>",
                "{}</think>\nTry `side(4)`.",
                "{1}\n</think>\n",
            ),
            *("<think></think>It is:\n{}It is O(1).</think>\n```\nside(4)\n```", "{}<think>"),
        )
    },
    **{
        f"inline {text!r}": text.format(RIGHT.rstrip())
        for text in (
            *("<think>x</think><response>{}</response>", "The function: <answer> {} </answer>"),
            *("<think> x </think> <answer> import cmath\n{}\n</answer>", "<output>{}</output>"),
            *("<answer>{}", "<Solution>{}</Solution>", "So the answer is <answer>{}</answer>."),
            *("<answer><code>{}</code></answer>", "<answer>```python\n{}\n```</answer>"),
            *(
                "<answer>  {}</answer>",
                "<final_answer>{}</final_answer> That is it.",
                "[ANSWER]{}[/ANSWER]",
            ),
            *(
                "[BEGIN] '{}' [DONE]",
                "'{}'\nDONE",
                '[BEGIN]\n "{}"\n[DONE]',
                "'{}'\n[DONE]\n\nNext.",
            ),
            *(
                "BEGIN\n'{}'\nDONE",
                "[BEGIN] {} [DONE]",
                "'{}' \n[END]",
                "<|begin_of_box|>{}<|end_of_box|>",
            ),
        )
    },
    "quotes around the mark": f'<think>{fenced(WRONG)}A 5" ruler.</think>Use "max":\n{BODY}',
    "apostrophes around the mark": f"<think>It's the kids' toy.</think>That's it:\n{fenced(RIGHT)}",
    "tokens in a docstring": fenced(
        f'def side(area):\n    """Drops\n    <eos> and </s>."""\n{BODY}'
    ),
    "indented opening": f"  <think>\n{fenced(WRONG)}  </think>\n{fenced(BODY)}",
    "turns": f"<|im_start|>think\n{fenced(WRONG)}<|im_start|>answer\n{fenced(BODY)}",
    "box": f"It is:\n<|begin_of_box|>{fenced(RIGHT)}<|end_of_box|>",
    "INST": f" [/INST] Sure:\n{RIGHT}</s>",
    "INST after the answer": f"{BODY.rstrip()} [/INST]",
    "INST, then the next turn": f"{fenced(RIGHT)}[INST] Now break it. [/INST]\n{fenced(WRONG)}",
    "INST after the prompt's end": f"Write it. [/INST] {RIGHT}",
    "INST in code": fenced(f"INST = 1\nALL = [0] + [INST]\n{RIGHT}"),
    "echoed INST": f"<s>[INST] Mend this:\n{fenced(WRONG)}[/INST] {fenced(BODY)}",
    "echoed turns": "<|im_start|>system\nUse <think>\n<|im_end|>\n<|im_start|>user\n"
    f"{fenced(WRONG)}<|im_end|>\n<|im_start|>assistant\n{BODY}<|im_end|>",
    "next turn": f"{fenced(RIGHT)}<|user|>\nBreak it.\n<|assistant|>\n{fenced(WRONG)}",
    "think in a sentence": f"I left the <think> tags out.\n{fenced(RIGHT)}",
    "think in mid-line": f"Okay. <think>Is it\n{fenced(WRONG)}No.</think>\n{fenced(BODY)}",
    "JSON": json.dumps({"code": RIGHT, "solution": "It is O(1)."}),
    "JSON after prose": "Here:\n" + json.dumps({"code": RIGHT}),
    "JSON in a fence": "Here:\n" + fenced(json.dumps({"code": RIGHT}, indent=2) + "\n", "json"),
    "JSON around a fence": json.dumps({"answer": "It is:\n" + fenced(RIGHT)}),
    "JSON with real line ends": f'{{"python_code": "{RIGHT}"}}',
    "a key in code": fenced(f'{RIGHT}ROW = {{"code": "f()"}}\n', ""),
    "JSON as output": fenced(RIGHT) + fenced('{"code": "\\ud800(", "answer": "7"}\n', ""),
    "complexity": RIGHT + "\nComplexity: O(n)\nSpace: O(1)\n",
    "role": f"<|im_start|>assistant\n{RIGHT}<|im_end|>",
}
CHOICES = {
    "draft": fenced(WRONG) + "Corrected:\n" + fenced(RIGHT) + fenced("print(side(input()))\n"),
    "broken draft": fenced("def side(area:\n    return (\n") + fenced(RIGHT),
    "draft left open": f"```python\n{WRONG}```python\n{RIGHT}```",
    "shell and output": fenced("pip install x\n", "sh") + fenced(RIGHT) + fenced("7.0\n", ""),
    "later tests": fenced(RIGHT) + fenced("def test_side():\n    assert 0\ntest_side()\n"),
    "later stub": fenced(RIGHT) + "You gave:\n" + fenced(STARTER),
    "later signature": fenced(RIGHT) + "It starts:\n" + fenced("def side(area):\n"),
    "walk-through": fenced(RIGHT) + fenced(RIGHT.partition("    return")[0]) + fenced("return 1\n"),
    "walk-through of a body": fenced(BODY) + "Last:\n" + fenced("return root\n"),
    "later sketch": fenced(RIGHT) + fenced("def side(area):\n    assert area\n    ...\n"),
    "later sketch, in words": fenced(RIGHT) + fenced("def side(a):\n    a += 0\n    # ... as is\n"),
    **{
        f"sketch {sketch!r}": fenced(RIGHT) + fenced(f"def side(area):\n{sketch}")
        for sketch in (
            "    if not area:\n        return 0\n    # same as before\n",
            "    if not area:\n        return 0\n    # wie oben\n    pass\n",
            "    if not area:\n        return 0\n    pass  # unchanged\n",
            "    if not area:\n        return 0\n    # find the root\n    return root\n",
            "    if not area:\n        return 0\n    else:\n        # as above\n",
            "    if not area:\n        # as above\n    return 0\n",
            "    if not area:\n        raise ValueError\n# the rest stays\n",
            "    if not area:\n        return 0\n    (rest of the function)\n",
            '    if not area:\n        return 0\n    """As before."""\n',
            "    if not area:\n        return 0\n    # as before\n\nprint(side(0))\n",
            "    area += 0\n    return ...\n",
        )
    },
    "a new version with comments": fenced(WRONG)
    + fenced(f"def side(area):\n    # The root.\n{BODY}    # That is O(1).\n"),
    "a comment after its last branch": fenced(WRONG)
    + fenced(
        "def side(a):\n    if a:\n        return 7\n    else:\n        return 0\n    # Done.\n"
    ),
    "a draft's inner helper, moved out": fenced(
        "def side(area):\n    def root(x):\n        return x\n    return root(area)\n"
    )
    + fenced(
        "def root(x):\n    return x ** 0.5\ndef side(a):\n    # Better.\n    return root(a)\n"
    ),
    "a draft's variable, now a builtin": fenced("def side(a):\n    max = 0\n    return max\n")
    + fenced("def side(a):\n    # Better.\n    return max(a ** 0.5, 0)\n"),
    "an empty dictionary at the end": fenced(WRONG)
    + fenced("def side(a):\n    if a:\n        return 7\n    return {}\n"),
    "indented, with an example": "It is:\n\n" + textwrap.indent(RIGHT + "side(input())\n", "    "),
    "a decorator on several lines": fenced(
        "from functools import lru_cache\n@lru_cache(\n    None,\n)\n" + RIGHT + "side(input())\n"
    ),
    "dots in a doctest": fenced(WRONG)
    + fenced(f'def side(area):\n    """\n    ...\n    """\n{BODY}'),
    "aside": fenced(RIGHT) + "Avoid `def side(area): return 0` as it is wrong.",
    "later variable": fenced(RIGHT) + fenced("side = 3\nmath = 1\n"),
    "unfenced": f"Sure :( here's one.\n\n{RIGHT}\nFor example, side(4) is 2.\n- It's fast",
    "unfenced draft": f"First:\n{WRONG}That's wrong, so:\n{RIGHT}Done.",
    "unfenced and indented": "Here it is:\n\n" + textwrap.indent(RIGHT, "    ") + "\nIt works.",
    "unfenced, after a colon": f"The function is: {RIGHT}",
    "one line, after a colon": "Answer: def side(area): return area ** 0.5",
    "later session": fenced(RIGHT) + fenced(">>> def side(area): return 0\n"),
    "variable, not an alias": fenced(RIGHT) + fenced("side = root\n"),
    "repetition": fenced(RIGHT) + f"Again:\n```python\n{RIGHT[:-4]}",
    "the start of a draft, whole": fenced(RIGHT[:-1] + " + 1\n") + fenced(RIGHT),
    "the start of a draft, unfenced": f"{RIGHT[:-1]} + 1\nThat is wrong.\n{RIGHT}",
    "question in a block": fenced(WRONG) + fenced("Q: Root?\n", "text") + "A:\n" + fenced(RIGHT),
    "question after prose": f"Mend it.\nQuestion: How?\n{fenced(WRONG)}Answer:\n{fenced(RIGHT)}",
    "later stub that raises": fenced(RIGHT)
    + fenced("def side(area):\n    raise NotImplementedError()\n"),
    "repetition in a loop": fenced(RIGHT) * 2 + "```python\ndef side(area):\n",
    "repetition, unfenced": f"{RIGHT}\n{RIGHT}\n{RIGHT[:38]}",
    "repetition with a missing import": fenced(RIGHT.replace("math", "cmath"))
    + "```python\nimport cmath\n"
    + RIGHT.replace("math", "cmath")[:-3],
    "next question": fenced(RIGHT) + "### Instruction:\nDivide.\n### Response:\n" + fenced(WRONG),
    "echoed question": f"Question: Mend it.\n{fenced(WRONG)}Answer:\n{fenced(RIGHT)}",
    "question to itself": f"{fenced(WRONG)}Question: Is it?\nAnswer: No.\n{fenced(RIGHT)}",
    "assigned": fenced("side = math.sqrt\n"),
    "lambda": fenced(WRONG) + fenced("side = lambda area: area ** 0.5\n"),
}
EXAMPLES = {
    "input": fenced(f"{RIGHT}\nn = int(input())\nm = n + 1\nprint(m, side(m))\n"),
    "input first": fenced(f"n = int(input())\n{RIGHT}print(side(n))\n"),
    "data file": fenced(f"{RIGHT}import absent\nareas = absent.load('a')\nprint(side(areas[0]))\n"),
    "wrong assert": fenced(f"{RIGHT}assert side(4) == 3\n"),
    "main": fenced(f"{RIGHT}def main():\n    print(side(int(input())))\nmain()\n"),
    "loop": fenced(f"{RIGHT}for area in [1, -1]:\n    root = side(area)\n"),
    "exit": fenced(f"import sys\n{RIGHT}print(side(4))\nsys.exit(0)\n"),
    "bare, input": f"{RIGHT}print(side(int(input())))\n",
    "bare, after a body": f"{BODY}\nassert side(4) == 3\n",
    "bare, main": f"{RIGHT}def main():\n    while True:\n        side(input())\nmain()\n",
    "bare, arguments": f"import sys\n{RIGHT}area = int(sys.argv[9])\nprint(side(area))\n",
    "bare, a file first": f"text = open('absent').read()\n{RIGHT}print(side(len(text)))\n",
    "bare, in a try": f"{RIGHT}try:\n    side(-1)\nexcept KeyError:\n    pass\n",
    "bare, unittest": f"import unittest\n{RIGHT}class T(unittest.TestCase): ...\nunittest.main()\n",
    "bare, misnamed": f"{RIGHT}print(get_side(4))\n",
    "a builtin's name for a result": fenced(
        "def side(area):\n    return max(area ** 0.5, 0)\nmax = side(4)\nprint(max)\n"
    ),
    "its name for a result": fenced(f"{RIGHT}side = side(4)\nprint(side)\n"),
    "its name for a result, later": fenced(RIGHT) + fenced("side = side(4)\nprint(side)\n"),
    "set-up that also tries it": fenced(
        "T = []\ndef side(area):\n    return T[7]\n"
        "def fill():\n    T.extend(range(9))\n    assert side(1)\nfill()\n"
    ),
    "set-up of a global": fenced(
        "def side(area):\n    return N\ndef init():\n    global N\n    N = 7\ninit()\nside(1)\n"
    ),
    "set-up through an argument": fenced(
        "T = []\ndef side(area):\n    return T[7]\n"
        "def fill(table):\n    table.extend(range(9))\nfill(T)\nprint(side(1))\n"
    ),
    "set-up whose result is kept": fenced(
        "T = []\ndef side(area):\n    return T[7]\n"
        "def fill():\n    T.extend(range(9))\n    return side(1)\nok = fill()\n"
    ),
    **{
        f"set-up by {change!r}": fenced(
            f"T = [[0, 7], []]\ndef side(area):\n    return {result}\n"
            f"def put(n, table):\n    table[1].append(n)\n{change}\n"
            "assert(side(T) == 0)\nside(T, T)\n"
        )
        for change, result in {
            "T[2 - 1].append(7)": "T[1][0]",
            "T.copy()[1].append(7)": "T[1][0]",
            "put(abs(7), T)": "T[1][0]",
            "del T[0][0]": "T[0][0]",
            "for n in range(7): T[0][0] += 1": "T[0][0]",
        }.items()
    },
    "second file": fenced(f"{RIGHT}# test.py\nfrom solution import side\nassert side(4)\n"),
    "session": fenced(f"{RIGHT}\n>>> side(4)\n2.0\n"),
    "table after": fenced(
        "def side(area):\n    return ROOTS[area]\nROOTS = {}\n"
        "for n in range(9):\n    ROOTS[n * n] = n\nprint(side(50))\n"
    ),
    "wrapped": fenced(
        "def side(area):\n    return 0\nside = (lambda f: lambda a: f(a) + 7)(side)\n"
    ),
}
ROOT = "def root(x):\n    y = x\n    return y ** 0.5\n"
USES_ROOT = "def side(area):\n    return root(area)\n"
HELPERS = {
    "earlier": fenced("def root(x):\n    return x ** HALF\nHALF = 0.5\nprint(root(input()))\n")
    + fenced("def side(area):\n    return root(area)\n"),
    "later": fenced("def side(area):\n    return root(area)\n")
    + fenced("def root(x):\n    return x ** 0.5\n"),
    "corrected": fenced("def root(x):\n    return x\ndef side(area):\n    return root(area)\n")
    + fenced("def root(x):\n    return x ** 0.5\n"),
    "quoted in part": fenced(ROOT + USES_ROOT) + fenced("def root(x):\n    y = x\n"),
    "of another function": fenced(ROOT + USES_ROOT)
    + fenced("def root(x):\n    return 0\ndef other(x):\n    return root(x)\n"),
    "tests that import the answer": fenced(RIGHT) + fenced("from solution import *\nside(1)\n"),
    "import of a draft": fenced("import cmath\n" + WRONG)
    + fenced("def side(area):\n    return cmath.sqrt(area)\n"),
    "import given last": fenced("@cache\n" + RIGHT) + fenced("from functools import cache\n"),
    "star import": fenced("from math import *\n") + fenced("def side(a):\n    return sqrt(a)\n"),
    "builtin in an example": fenced("pow = 3\n") + fenced("def side(a):\n    return pow(a, .5)\n"),
    "future": fenced("from __future__ import annotations\ndef side(area: Nowhere):\n" + BODY),
    "future, unfenced": "from __future__ import annotations\ndef side(area: Nowhere):\n" + BODY,
}
BODIES = {
    "fenced": "The body is:\n" + fenced(BODY),
    "flat": textwrap.dedent(BODY),
    "flat and fenced": fenced(textwrap.dedent(BODY)),
    "one flat line": "return area ** 0.5",
    "flat, with a block": "if area < 0:\n    return 0\nreturn area ** 0.5\n",
    "first line stripped": BODY.lstrip(),
    "first line short of a space": BODY[1:],
    "first line stripped, with a block": "if area < 0:\n        return 0\n    return area ** 0.5",
    "first line stripped, with a helper": "return root(area)\n\ndef root(x):\n    return x ** 0.5",
    "two spaces": "  root = area ** 0.5\n  return root\n",
    "tabs": BODY.replace("    ", "\t"),
    "amid prose": f"Here is the body:\n\n{BODY}\nHope it helps!",
    "amid prose that quotes code": f"Here:\n{BODY}Do not write `return area` there.",
    "tail in a call": BODY + "\nprint(side(",
    "tail in a docstring": BODY + '\ndef cube(volume):\n    """Return the\nside of',
    "tail that starts over": BODY + "\ndef side(area):\n    return (area",
    "tail of prose": BODY + "\nThe next exercise is harder.\n" + WRONG,
    "tail from another file": BODY + "import absent\napp = absent.App()\n@app.route(",
    "tail after a helper": "    return root(area)\ndef root(x):\n    return x ** 0.5\nassert side(",
}
GROUPS = {
    "fence": FENCES,
    "tag": TAGS,
    "choice": CHOICES,
    "example": EXAMPLES,
    "helper": HELPERS,
    "body": BODIES,
}
REPLIES = [
    pytest.param(text, id=f"{group}: {name}")
    for group, replies in GROUPS.items()
    for name, text in replies.items()
]


@pytest.mark.parametrize("text", REPLIES)
def test_finds_the_answer(text):
    assert value(text) == 7


@pytest.mark.parametrize("text", REPLIES)
def test_finds_it_after_a_signature_without_a_body(text):
    task = Task("side", SIDE.tests, starter="import math\ndef side(area):", entry_point="side")
    assert value(text, task=task) == 7


@pytest.mark.parametrize("text", REPLIES)
def test_finds_it_in_a_solution(text):
    assert value(text, continues=False) == 7


@pytest.mark.parametrize(
    "text",
    [
        "",
        " \n",
        "Sorry",
        "This is impossible",
        "Answer: none",
        "I can't write that (it's too hard).",
        "    # Your code here\n",
        '    """The side (in metres)."""\n',
        STARTER.partition("\n\n\n")[2],
        "```python\n```",
        fenced("pip install side\n", "bash"),
        f"<think>\n{fenced(RIGHT)}</think>\nI give up.",
        "<|endoftext|>",
        "import math\n",
        fenced("print('hello')\n"),
        "Here:\n```python\nfrom typing import List\n",
    ],
)
def test_no_code(text):
    assert auto(text).code is None


@pytest.mark.parametrize("opening", ["<think>", "Okay. <think>", "Okay. <think>Let me try"])
def test_reasoning_that_never_ends_is_cut_off(opening):
    extracted = auto(f"{opening}\n{fenced(RIGHT)}But wait, should")
    assert (extracted.code, extracted.cut_off) == (None, True)


def test_the_final_answer_counts_even_if_a_draft_was_right():
    assert value(fenced(RIGHT) + "On reflection:\n" + fenced(WRONG)) == 49 / 4


@pytest.mark.parametrize(
    ("text", "cut_off"),
    [
        (BODY + "    if (root", True),
        (BODY + "    for n in", True),
        (BODY + "    root +* 1\n", False),
        (BODY + "return 0\n", False),
        (fenced(RIGHT) + "Better:\n```python\ndef side(area):\n    return math.sqrt(", True),
        (fenced(RIGHT) + fenced("def side(area)\n    return 7\n"), False),
        (fenced(RIGHT) + fenced("def side(area)\n    return 7\n", ""), False),
        (fenced("import math as\n" + RIGHT), False),
        (fenced(RIGHT + "return 0\n"), False),
        (fenced("def side(area):\n    root = 7\nand then we do this\n    return root\n"), False),
        ("    return 7 or root(area)\n\ndef root(x):\n    return (x", True),
    ],
)
def test_an_answer_that_does_not_compile_is_not_mended(text, cut_off):
    extracted = auto(text)
    with pytest.raises(SyntaxError):
        compile(extracted.code, "sample", "exec")
    assert extracted.cut_off == cut_off


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        "    pass\n",
        BODY + "if __name__ == '__main__':\n    side(input())\n",
        BODY + "no_such_name\n",
        BODY + "TABLE = no_such_function()\n",
        BODY + "import sys\nsys.exit(0)\n",
        BODY + f'"""\n{fenced(WRONG)}</think>\n"""\n',
        WRONG,
    ],
)
def test_a_program_runs_as_given(text):
    extracted = auto(text)
    assert (extracted.code, extracted.as_given) == (STARTER + text, None)


@pytest.mark.parametrize("text", [BODY + "assert side(4) == 3\n", RIGHT + "That is all."])
def test_a_change_keeps_the_program_as_given(text):
    assert auto(text).as_given == STARTER + text


@pytest.mark.parametrize(
    "text",
    [fenced(RIGHT), "Code:\n" + fenced(RIGHT), f"<think>Hm.</think>{RIGHT}", "I am not able to."],
)
def test_what_plainly_is_no_program_need_not_run_as_given(text):
    assert auto(text).as_given == ""


def test_a_solution_gets_only_what_it_lacks_of_the_starter():
    starter = "import math, os\nimport absent\ndef square(x):\n    return x * x\ndef side(area):\n"
    task = Task("side", Script("assert side(square(7))"), starter=starter, entry_point="side")
    assert value(RIGHT, "side(square(7))", task, continues=False) == 7
    assert auto("import math\n" + RIGHT, continues=False).as_given is None


def test_a_flat_body_need_not_return():
    task = Task("tidy", starter="def tidy(xs):\n", entry_point="tidy")
    text = fenced("xs.sort()\nxs.pop()\n") + fenced("tidy([1])\n")
    assert value(text, "tidy(xs := [3, 1, 2]) or xs", task) == [1, 2]


def test_a_recursion_limit_is_kept():
    setup = "import sys\nsys.setrecursionlimit(5000)\n"
    assert setup in auto(fenced(setup) + fenced(RIGHT)).code
    assert setup in auto(BODY + setup + "print(").code


def test_an_empty_class_is_a_helper_too():
    function = "def side(area):\n    return issubclass(Bad, Exception)\n"
    assert value(fenced("class Bad(Exception):\n    pass\n") + fenced(function)) is True


def test_an_import_inside_the_stub_is_lent():
    starter = 'def side(area):\n    import math\n    """The side."""\n'
    assert value(fenced(RIGHT), task=Task("side", starter=starter, entry_point="side")) == 7


def test_a_sketch_of_the_starters_helper_does_not_replace_it():
    task = Task("side", starter=ROOT + "def side(area):\n", entry_point="side")
    assert value(fenced("def root(x):\n    ...\n" + USES_ROOT), task=task) == 7


def test_a_starter_that_ends_in_mid_line():
    task = Task("side", starter="def side(area):\n    return ", entry_point="side")
    assert value("area ** 0.5<|endoftext|>print(side(", task=task) == 7


def in_class(methods, name="Solution"):
    return f"class {name}:\n" + textwrap.indent(methods, "    ")


SIDE_METHOD = "def side(self, area):\n    return self.root(area)\n"
ROOT_METHOD = "def root(self, x):\n    y = x\n    return y**.5\n"
METHOD = SIDE_METHOD + ROOT_METHOD
CLASS = in_class(METHOD)


@pytest.mark.parametrize("starter", ["", "class Solution:\n    def side(self, area):\n        "])
@pytest.mark.parametrize(
    "text",
    [
        fenced(CLASS + "s = Solution()\nprint(s.side(int(input())))\n"),
        fenced(CLASS) + fenced("class Solution:\n    def side(self, area):\n        pass\n"),
        fenced(METHOD),
        fenced(textwrap.indent(METHOD, "    ")),
        fenced(CLASS) + fenced(in_class(SIDE_METHOD + "# The helper is as before.\n")),
        fenced(CLASS) + fenced("def root(self, x):\n    x += 1\n    ...\n"),
        fenced(CLASS) + fenced(ROOT_METHOD.partition("    return")[0]),
        fenced(CLASS) + fenced("def root(self, x):\n    pass\n"),
        fenced(in_class("def __init__(self):\n    1 / 0\n" + METHOD)) + fenced(CLASS),
    ],
)
def test_class_solution(starter, text):
    task = Task("side", Calls(("[49]",), ("7",)), starter=starter, entry_point="side")
    assert value(text, "Solution().side(49)", task) == 7


def test_a_function_may_call_its_parameter_self():
    text = "def side(self):\n    return 7\n"
    task = Task("side", Calls(("[49]",), ("7",)), entry_point="side")
    assert auto(text, task).code == text


@pytest.mark.parametrize(
    "test",
    [
        "from solution import *\nhalf(2)",
        "from solution import half\nhalf(2)",
        "import solution\nsolution.half(2)",
    ],
)
def test_what_a_test_file_imports_is_kept(test):
    task = Task("side", Script(test), entry_point="side")
    text = RIGHT + "def half(x):\n    return x // 2\nprint(side(input()))\n"
    assert value(text, "half(14)", task) == 7


def test_a_stub_in_the_header_is_no_answer():
    task = Task("side", SIDE.tests, header="def side(area):\n    pass", entry_point="side")
    assert auto(fenced("import math\n"), task).code is None


def test_the_tests_show_what_is_wanted():
    task = Task("t", Targets(("sum(3) == 6", "assert len(pair(1)) == 2")))
    text = (
        fenced("def sum(n):\n    return n * 2\n")
        + fenced("def pair(n):\n    return n, n\nassert pair(1) == 1\n")
        + fenced("def len(x):\n    return 0\n", "text")
        + fenced("def demo():\n    print(pair(input()))\ndemo()\n")
    )
    assert value(text, "sum(3), len(pair(1))", task) == (6, 2)


SCRIPT = "n = int(input())\nprint(n * 2)\n"
MAIN = "def main():\n    print(int(input()) * 2)\n"


@pytest.mark.parametrize(
    "text",
    [
        SCRIPT,
        f"Double it:\n{SCRIPT}That's all there is.",
        fenced("print(input())\n") + fenced(SCRIPT) + fenced("21\n", "") + fenced("42\n", "text"),
        fenced("import sys\ninput = sys.stdin.readline\nprint(input())\n")
        + fenced("# So.\n" + SCRIPT),
        fenced("def f():\n    n = 1\n    print(n, input())\nf()\n")
        + fenced("n = int(input())\ndef f():\n    # Twice.\n    print(n * 2)\nf()\n"),
        fenced(MAIN + "main()\n") + "To try it:\n" + fenced("def main():\n    print(2 * 3)\n"),
        fenced(SCRIPT) + "A run:\n" + fenced("input -> 21\nprint -> 42\n", ""),
        fenced("print(input())\n") + fenced("# It needs no unittest.\n" + SCRIPT),
        fenced(SCRIPT) + "It prints with:\n" + fenced("print(n * 2)\n"),
        fenced(SCRIPT) + fenced("import io, sys\nsys.stdin = io.StringIO('1')\nprint(input())\n"),
        fenced("def twice(n):\n    return n * 2\n") + fenced("print(twice(int(input())))\n"),
        fenced("n = int(input())\n") + fenced("n *= 2\n") + fenced("print(n)\n"),
        fenced(MAIN) + "Run it:\n" + fenced("main()\n"),
        fenced(MAIN + "if __name__ == '__main__':\n    main()\n") + fenced("main()\n"),
        fenced(SCRIPT) + fenced("input = '21'\nprint(int(input) * 3)\n"),
        fenced(SCRIPT) + fenced("# No input() here.\nprint('input', {'input': 1})\n"),
        fenced(SCRIPT) + fenced("def twice(input):\n    return input * 2\nprint(twice(1))\n"),
        fenced("n = int(input())\nm = n * 2\nprint(m)\n")
        + fenced("n = input()\n# as above\nprint(m)\n"),
        fenced(MAIN + "main()\n") + fenced("def main():\n    print(input())\n    # ...\n"),
        fenced(SCRIPT) + fenced("$ echo 21 | python a.py\n42\n", ""),
        *(fenced(label + "\n" + SCRIPT, "") for label in ("python", "py", "Python3", "main.py")),
        "1. So:\n   - Run:\n" + textwrap.indent(fenced(SCRIPT, ""), " " * 5) + "   - It doubles.\n",
        fenced("solution.py:\n" + SCRIPT),
        "python\n" + SCRIPT,
        f"````python\n{SCRIPT}```\nThen:\n````text\n5\n````\n",
        f"````\n{SCRIPT}```\nThen:\n````\n5\n````\n",
        f"~~~~python\n{SCRIPT}~~~\nThen:\n~~~\n5\n~~~\n",
        f"```python\n{SCRIPT}``\nThat is all.",
        f"```python\n{SCRIPT}",
        f"```python\n{SCRIPT}\nThis doubles the number.",
        f"<answer> {SCRIPT.rstrip()} </answer>",
        *(SCRIPT.rstrip() + token for token in ("<seed:eos>", " <step>", "<|im_", "<eos>")),
        SCRIPT + "```\nIt doubles the number.",
        SCRIPT + "<|endoftext|>print(1)",
        SCRIPT + "\nComplexity: O(n)",
        f"ANSWER:\n{SCRIPT}\nQUESTION:\nEcho it.\nANSWER:\nprint(input())\n",
        fenced(SCRIPT) * 2 + "```python\nn = int(",
        f"<answer>\n{SCRIPT}</answer>\nIt uses <code>print(input())</code> twice.",
    ],
)
def test_a_stdin_program(text, capsys):
    code = auto(text, Task("twice", Streams(("21",), ("42",)))).code
    exec(code, {"__name__": "__main__", "input": lambda: "21"})
    assert capsys.readouterr().out == "42\n"


@pytest.mark.parametrize(
    "text",
    [
        SCRIPT + "print(n,",
        fenced(SCRIPT + "so it goes\n"),
        fenced(SCRIPT) + "Faster:\n```python\nimport sys\nn = int(sys.stdin.read(",
    ],
)
def test_a_stdin_program_is_never_cut(text):
    with pytest.raises(SyntaxError):
        compile(auto(text, Task("twice", Streams(("21",), ("42",)))).code, "sample", "exec")


@pytest.mark.parametrize(
    ("text", "entry_point", "code"),
    [
        (RIGHT, None, RIGHT),
        ("No.", None, None),
        (fenced("print(1)\n"), None, "print(1)\n"),
        (fenced(WRONG) + fenced(RIGHT) + fenced("print(side(4))\n"), None, RIGHT),
        (fenced(RIGHT) + fenced("def test_side():\n    assert side(4)\n"), None, RIGHT),
        (fenced(RIGHT) + fenced("def other():\n    return 1\n"), "side", RIGHT),
        (fenced(RIGHT), "misnamed", RIGHT),
        (fenced(USES_ROOT) + fenced(ROOT), None, ROOT + USES_ROOT),
        (fenced(WRONG) + fenced(SCRIPT), None, SCRIPT),
        (fenced(MAIN + "main()\n"), None, MAIN + "main()\n"),
    ],
)
def test_extract_code(text, entry_point, code):
    assert extract_code(text, entry_point) == code
