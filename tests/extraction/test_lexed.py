"""Languages other than Python. The replies are model-written for these tests."""

import gzip
import json
from textwrap import indent

import pytest
from msgspec.structs import replace

from pytest_codeexec.extraction import pytest_codeexec_extract
from pytest_codeexec.model import Sample, Script, Streams, Targets, Task

INCLUDES = "#include<vector>\nusing namespace std;\n"
HELPER = "int twice(int n){\n    return 2 * n;\n}\n"
SIGNATURE = "int total(vector<int> xs){\n"
BODY = "    int sum = 0; // }\n    for (int x : xs) sum += twice('}');\n    return sum;\n}\n"
FUNCTION = SIGNATURE + BODY
CPP = Task("total", starter="/* Sum {them. */\n" + INCLUDES + HELPER + SIGNATURE, language="cpp")
PROGRAM = CPP.starter + BODY
JS = Task("clean", starter="/* It's easy. */\nconst clean = (text) => {\n", language="javascript")
JS_BODY = "  const mark = `}\n`\n  return text.replace(/[}'(]/g, '{')\n}\n"


def fenced(code, tag="cpp"):
    return f"```{tag}\n{code}```\n"


def extract(text, task=CPP, continues=True, rule="auto"):
    return pytest_codeexec_extract(Sample(task, 0, text, continues), rule)


@pytest.mark.parametrize("continues", [True, False])
@pytest.mark.parametrize(
    "text",
    [
        BODY,
        FUNCTION,
        fenced(BODY),
        fenced(BODY.removesuffix("}\n")),
        BODY.removesuffix("\n}\n"),
        BODY.removesuffix("}\n") + "That is all of it.",
        json.dumps({"code": FUNCTION}),
        fenced(FUNCTION) + fenced(SIGNATURE + "    if (xs.empty()) return 0;\n    // So on.\n}\n"),
        fenced(FUNCTION) + "Again:\n```cpp\n" + FUNCTION[:-20],
        FUNCTION + FUNCTION[:-20],
        BODY + SIGNATURE + "    return",
        "Here is the body:\n" + BODY.removesuffix("}\n"),
        "Here's how:\n" + fenced(FUNCTION, "c++") + "It's linear.",
        f"Here is the function:\n{FUNCTION}It runs in linear time.\n",
        fenced(SIGNATURE + "return 0;\n}\n") + fenced(FUNCTION) + fenced("total({1});\n"),
        fenced(FUNCTION) + fenced("g++ a.cpp && return\n", "bash") + fenced(SIGNATURE + "}\n"),
        f"<think>\n{fenced(SIGNATURE + 'return 0; }')}</think>\n{FUNCTION}",
        BODY + "```\nThat's it.",
        BODY + "<|endoftext|>int x;",
        BODY + "int main(){\n    assert(total(",
        BODY + "}\n",
        BODY + "int ma",
        BODY + "int main(){ return 0; }\n",
        BODY + "int next_task(int n){\n    return unknown(n);\n}\n",
        f"```cpp\n{FUNCTION}",
        BODY + "/* The next task is",
        fenced(FUNCTION + "cout << total({1});\nint main(){ assert(total({})); }\n"),
        fenced(FUNCTION) + fenced("vector<int> xs = {1};\nint sum = total(xs);\n"),
        fenced(FUNCTION) + fenced(SIGNATURE + "    int sum = 0;\n") + fenced("int sum = 0;\n"),
        fenced(FUNCTION) + "It looks like:\n" + fenced(SIGNATURE + "    ...\n}\n"),
    ],
)
def test_finds_the_function(text, continues):
    assert extract(text, continues=continues).code.split() == PROGRAM.split()


def test_a_restated_helper_is_defined_once():
    own = INCLUDES + "int twice(int n) { return n + n; }\n" + FUNCTION
    code = extract(fenced(own)).code
    assert code.endswith(own)
    assert code.count("int twice") == 1


def test_helpers_come_from_other_blocks():
    helpers = "int one(){ return 1; }\nint two(){ return one() + 1; }\n"
    function = SIGNATURE + "    return two();\n}\n"
    code = extract(fenced(helpers + "int main(){ two(); }\n") + fenced(function)).code
    assert code.endswith(helpers + function)


@pytest.mark.parametrize(
    ("task", "text"),
    [
        (CPP, '    auto mark = R"(\n```\n})";\n' + BODY),
        (JS, JS_BODY),
        (replace(CPP, tests=Script("}\nint main() {}")), BODY.removesuffix("}\n")),
        (JS, "  if (text) /[)]}/.test(text)\n  text += 1\n  return text\n}\n"),
        (Task("t", starter="def twice(n)\n", language="ruby"), "  n * 2 # {\r\nend\n"),
        (Task("t", starter="twice n =\n", language="haskell"), "  n * 2\n"),
    ],
)
def test_a_program_runs_as_given(task, text):
    assert extract(text, task).code == task.starter + text


def test_a_whole_solution_is_left_alone():
    assert extract(INCLUDES + HELPER + FUNCTION, continues=False).as_given is None


def test_a_solution_gets_the_helper_that_it_lacks():
    assert HELPER in extract(INCLUDES + FUNCTION, continues=False).code


def test_a_draft_in_the_same_block_is_left_out():
    text = fenced(SIGNATURE + "    return 0;\n}\n" + FUNCTION)
    assert extract(text).code.split() == PROGRAM.split()


def test_a_corrected_helper_replaces_the_first():
    function, right = SIGNATURE + "    return one();\n}\n", "int one(){ return 1; }\n"
    text = fenced("int one(){ return 0; }\n" + function) + "Corrected:\n" + fenced(right)
    assert extract(text).code.endswith(right + function)


def test_a_quoted_start_of_an_inner_function_is_no_helper():
    function = (
        "function clean(text) {\n  function trim(s) {\n    return s\n  }\n  return trim(text)\n}\n"
    )
    assert (
        extract(fenced(function, "js") + fenced("function trim(s) {\n", "js"), JS).code == function
    )


@pytest.mark.parametrize(
    "later",
    [
        "function f(n)\n  -- As above.\nend\n",
        "function f(n)\n  print(n)\n  -- ...\nend\n",
        "f(1)\n",
    ],
)
def test_a_sketch_without_braces_does_not_count(later):
    task = Task("f", Script("f(1)"), starter="function f(n)\n", language="lua")
    whole = "function f(n)\n  return n\nend\n"
    assert extract(fenced(whole, "lua") + fenced(later, "lua"), task).code == whole


def test_an_indented_reply_with_an_example_is_no_body():
    text = indent(CLEAN + AFTER + "console.log(clean(prompt()))\n", "    ")
    assert extract(fenced(text, "js"), JS).code.split() == (CLEAN + AFTER).split()


def test_javascript_is_declared_once_and_loses_its_examples():
    function = "function clean(text) {\n" + JS_BODY
    assert extract(fenced(function + "console.log(clean());\n", "js"), JS).code == function


def test_types_constants_and_includes_come_from_other_blocks():
    lent = "#define ONE 1\ntypedef long big;\nconst int most = ONE;\n"
    function = SIGNATURE + "    return big(most);\n}\n"
    code = extract(fenced("#include <deque>\n") + fenced(lent) + fenced(function)).code
    assert "#include <deque>\n" in code
    assert code.endswith(lent + function)


def test_a_block_of_tests_lends_nothing():
    task = replace(CPP, tests=Script("int main(){ total({}); }"))
    text = fenced(FUNCTION) + fenced('#include "total.h"\nint main(){ total({1}); }\n')
    assert extract(text, task).code.split() == PROGRAM.split()


def test_an_overload_is_no_draft():
    both = "int total(int x){ return x; }\n" + FUNCTION
    assert extract(fenced(both)).code.endswith(both)


CLEAN = "// Cleans it.\nfunction clean(text) {\n  return text + END.mark\n}\n"
AFTER = "const END = {}\nEND.mark = '.'\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN + AFTER,
        CLEAN + AFTER + "console.log(clean(prompt()))\n",
        fenced(CLEAN + AFTER, "js") + fenced("const clean = clean('a');\n", "js"),
        fenced(CLEAN + AFTER, "jsx") + fenced("a.\n", ""),
        fenced(CLEAN + AFTER + "const text = clean(null);\nif (text) alert(1);\n", "js"),
        fenced(CLEAN + AFTER + "const line = prompt();\nconst size = line.length;\n", "js"),
        fenced(CLEAN + AFTER + "describe('it', () => {\n  expect(clean(''));\n});\n", "js"),
        fenced(CLEAN + AFTER, "js") + fenced("const clean = require('./clean');\n", "js"),
        f"Here it is:\n{CLEAN}{AFTER}For example, clean('a') adds a dot;",
    ],
)
def test_javascript_keeps_what_the_function_needs_and_no_example(text):
    assert extract(text, JS).code.lstrip() == CLEAN + AFTER


def test_targets_show_what_is_wanted():
    task = Task("t", Targets(("assert(one() === two() / 2)",)), language="javascript")
    one, two = "const one = () => 1\n", "const two = () => 2\n"
    blocks = ("const one = () => 0\n", one, two, "console.log(one())\n")
    assert extract("".join(fenced(block, "js") for block in blocks), task).code == two + one


@pytest.mark.parametrize(
    "start", ["main()", "console.log(main());", "if (require.main === module) main().then(say)"]
)
def test_a_javascript_stdin_program_keeps_what_starts_it(start):
    program = f"function main() {{\n  return fs.readFileSync(0)\n}}\n{start}\n"
    text = fenced(program, "js") + "Run it:\n" + fenced("node a.js\n", "")
    assert extract(text, Task("t", Streams(("",), ("",)), language="javascript")).code == program


def test_a_function_that_stops_short_is_not_mended():
    extracted = extract(f"So:\n```cpp\n{SIGNATURE}    return 1")
    assert extracted.code.endswith(SIGNATURE + "    return 1\n")
    assert extracted.cut_off


def test_a_body_gets_its_brace_unless_it_is_cut_off():
    body = JS_BODY.removesuffix("}\n")
    assert extract(body, JS).code == JS.starter + JS_BODY
    assert pytest_codeexec_extract(Sample(JS, 0, body, cut_off=True), "auto").cut_off
    assert extract("    int sum = 0;\n    for (int x : xs) {").cut_off


def test_javascript_in_json():
    assert extract(json.dumps({"code": CLEAN}), JS, continues=False).code == CLEAN


@pytest.mark.parametrize("text", ["I can't do that.", "<think>" + fenced(FUNCTION), "// Todo\n"])
def test_no_code(text):
    assert extract(text).code is None


def test_a_stdin_program():
    program = '#include <stdio.h>\nint main(void) {\n    puts("}");\n}\n'
    text = fenced("int main(){ return 1; }\n", "c") + fenced(program, "c") + fenced("}\n", "")
    assert extract(text, Task("t", Streams(("",), ("",)), language="c")).code == program


@pytest.mark.parametrize("block", ["  n * 2\nend\n", "def twice(n) do\n  n * 2\nend\n"])
def test_an_unknown_language(block):
    task = Task("t", starter="def twice(n) do\n", language="elixir")
    text = fenced("0\n", "elixir") + fenced(block, "elixir") + fenced("elixir a.exs\n", "sh")
    assert extract(text, task).code == "def twice(n) do\n  n * 2\nend\n"


JAVA_HEAD = "import java.util.*;\nclass Problem {\n"
JAVA_STUB = "    static int f(int n) {\n"
JAVA_TESTS = "    }\n    public static void main(String[] a) {\n    assert(f(1) == 2);\n    }\n}\n"
JAVA = Task("f", Script(JAVA_TESTS), starter=JAVA_HEAD + JAVA_STUB, language="java")
JAVA_BODY = "        return g(n);\n"
JAVA_HELPER = "    }\n    static int g(int n) {\n        return 2;\n"
JAVA_MAIN = "    public static void main(String[] a) {\n        f(1);\n    }\n"
JAVA_METHODS = JAVA_STUB + JAVA_BODY + JAVA_HELPER + "    }\n"


@pytest.mark.parametrize(
    "code",
    [
        JAVA_BODY + JAVA_HELPER,
        JAVA_BODY + JAVA_HELPER + "    }\n}\n",
        JAVA_BODY + JAVA_HELPER + "    }\n" + JAVA_MAIN + "}\n",
        JAVA_METHODS,
        JAVA_HEAD + JAVA_METHODS + JAVA_MAIN + "}\n",
        JAVA_HEAD + JAVA_MAIN + JAVA_METHODS + "}\n",
        f"package a.b;\npublic class Solution\n{{\n{JAVA_METHODS}}}\n",
        f"{JAVA_HEAD}{JAVA_METHODS}}}\nclass Demo {{\n{JAVA_MAIN}}}\n",
    ],
)
def test_methods_go_into_the_class_that_the_tests_close(code):
    expected = JAVA.starter + JAVA_BODY + JAVA_HELPER
    assert extract(fenced(code, "java"), JAVA).code.split() == expected.split()


def test_a_class_is_closed_where_the_tests_are_a_class_of_their_own():
    task = replace(JAVA, tests=Script("class Main {\n" + JAVA_MAIN + "}\n"))
    expected = JAVA_HEAD + JAVA_METHODS + "}"
    assert extract(fenced(JAVA_METHODS, "java"), task).code.split() == expected.split()


@pytest.mark.parametrize(
    ("language", "starter", "tests", "reply", "expected"),
    [
        (
            "php",
            "<?php\nfunction f($n) {\n",
            "f(1);",
            "<?php\nfunction f($n) {\n    return '?>';\n}\necho f(1);\n?>\n",
            "<?php\nfunction f($n) {\n    return '?>';\n}\n",
        ),
        (
            "php",
            "<?php\nfunction f($n) {\n",
            "f(1);",
            "function f($a) {\n    return usort($a, 'by');\n}\nfunction by($a) { return 1; }\n",
            "<?php function f($a) { return usort($a, 'by'); } function by($a) { return 1; }",
        ),
        ("perl", "sub f {\n", "f(1);", "    2\n}\n__END__\nIt is.\n", "sub f {\n    2\n}\n"),
        ("ruby", "def f(n)\n", "f(1)", "  2\nend\nif true\n  p f(1)\nend\n", "def f(n) 2 end"),
        ("ruby", "def f(n)\n", "f(1)", "m = n\nputs m\nend\n", "def f(n) m = n puts m end"),
        (
            "julia",
            '"""Doc."""\nfunction f(n)\n',
            "f(1)",
            "    f(n, 1)\nend\nf(a, b) = a + b\nprintln(f(1))\n",
            '"""Doc.""" function f(n) f(n, 1) end f(a, b) = a + b',
        ),
        ("racket", "(define (f n)\n", "(f 1)", '  (g #\\) ")")\n', '(define (f n) (g #\\) ")") )'),
        ("bash", "f() {\n", "}\nf 1", "f() {\n  echo $N\n}\nN=2\nf 1\n", "f() { echo $N } N=2 { :"),
        (
            "rust",
            "use std::{cmp::max, mem};\nfn f() -> P {\n",
            "}\nfn main() { f(); }",
            "use std::cmp::max;\nfn f() -> P { P }\n#[derive(Debug)]\nstruct P;\nfn main() {}\n",
            "use std::{cmp::max, mem}; fn f() -> P { P } #[derive(Debug)] struct P; mod unused {",
        ),
        (
            "go",
            'package f_test\nimport "fmt"\nfunc f() int {\n',
            "func TestF(t *testing.T) { f() }",
            'package main\nimport "sort"\nfunc f() int {\n\treturn 1\n}\nfunc main() {\n\tf()\n}\n',
            'package f_test import "fmt" import "sort" func f() int { return 1 }',
        ),
        (
            "javascript",
            "function f(n) {\n",
            "f(1)",
            "  return all[n]\n}\nconst all = []\nconst N = 9\nwhile (all.length < N) all.push(1)\n",
            "function f(n) { return all[n] } const all = [] const N = 9"
            " while (all.length < N) all.push(1)",
        ),
    ],
)
def test_each_syntax_is_respected(language, starter, tests, reply, expected):
    task = Task("f", Script(tests), starter=starter, language=language)
    assert extract(reply, task).code.split() == expected.split()


def test_first_block():
    assert extract(fenced(FUNCTION) + fenced("int x;\n"), rule="first-block").code == PROGRAM


@pytest.mark.parametrize(("name", "language"), [("cpp", "cpp"), ("js", "javascript")])
def test_published_solutions_survive_being_restated(public_data, name, language):
    with gzip.open(public_data / f"tasks/humanevalx_{name}.jsonl.gz") as rows:
        for row in map(json.loads, rows):
            task = Task(row["task_id"], starter=row["prompt"], language=language)
            body = row["canonical_solution"]
            assert extract(body, task).as_given is None, task.id
            cut = extract(body + "\nvoid more(int x){\n  if (", task).code
            assert cut.split() == (task.starter + body).split(), task.id
            restated = extract(fenced(task.starter + body, name), task).code
            assert "".join(restated.split()).endswith("".join(body.split())), task.id
            assert restated.count("{") <= cut.count("{"), task.id


@pytest.mark.parametrize(
    ("language", "starter", "body"),
    [
        ("rust", "fn f(x: &str) -> String {\n", "    x.chars().collect::<String>()\n}\n"),
        ("java", JAVA.starter, "        return Arrays.<Long>asList().size();\n    }\n}\n"),
    ],
)
def test_a_type_parameter_is_no_tag(language, starter, body):
    assert extract(body, Task("f", starter=starter, language=language)).code == starter + body
