"""What sealed tests may use. Tests that use anything else are open.

Nothing here can patch, read output or files, change shared state or ask about identity.
"""

import ast
import sys

SYNTAX = (
    *(ast.Module, ast.FunctionDef, ast.ClassDef, ast.Return, ast.Assign, ast.AugAssign),
    *(ast.AnnAssign, ast.For, ast.While, ast.If, ast.With, ast.Raise, ast.Try, ast.Assert),
    *(ast.Import, ast.ImportFrom, ast.Expr, ast.Pass, ast.Break, ast.Continue),
    *(ast.BoolOp, ast.NamedExpr, ast.BinOp, ast.UnaryOp, ast.Lambda, ast.IfExp, ast.Dict, ast.Set),
    *(ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp, ast.Compare, ast.Call),
    *(ast.FormattedValue, ast.JoinedStr, ast.Constant, ast.Attribute, ast.Subscript, ast.Starred),
    *(ast.Name, ast.List, ast.Tuple, ast.Slice, ast.comprehension, ast.ExceptHandler),
    *(ast.arguments, ast.arg, ast.keyword, ast.alias, ast.withitem),
)

# The exception classes are allowed too.
BUILTINS = """abs all any ascii bin bool bytearray bytes chr complex dict divmod enumerate exit
filter float format frozenset hex int isinstance iter len list map max min next oct ord pow print
quit range repr reversed round set sorted staticmethod classmethod str sum tuple type zip"""

EVERYTHING = "*"
MODULES = {
    **dict.fromkeys(("math", "cmath", "bisect", "heapq", "itertools", "statistics"), EVERYTHING),
    "builtins": BUILTINS,
    "collections": "Counter OrderedDict defaultdict deque",
    "copy": "copy deepcopy",
    "dataclasses": "dataclass",
    "datetime": "date datetime time timedelta timezone",
    "decimal": "Decimal",
    "fractions": "Fraction",
    "json": "dumps loads",
    "random": "Random choice choices randint random randrange sample shuffle uniform",
    "re": "findall fullmatch match search split sub",
    "string": "",
    "sys": "exit float_info",
    "typing": "",
    "numpy": """abs absolute all allclose any arange array array_equal asarray bool_ eye float32
        float64 floating full int32 int64 integer isclose isfinite isinf isnan linspace max mean
        min ndarray ones round sort sqrt sum zeros""",
    "numpy.testing": """assert_allclose assert_almost_equal assert_array_almost_equal
        assert_array_equal assert_equal""",
    "pytest": "approx fail fixture main mark param raises",
    "unittest": "TestCase expectedFailure main skip skipIf skipUnless",
}

# These yield their items one by one, so what they return cannot be copied to the sample.
LAZY = frozenset({"enumerate", "filter", "iter", "map", "reversed", "zip", "itertools"})
# These only call the function that they are given.
TAKE_FUNCTIONS = frozenset({"filter", "map", "raises", "assertRaises", "assertRaisesRegex"})
EXPECT_EXCEPTIONS = frozenset({"raises", "assertRaises", "assertRaisesRegex"})
CONTEXTS = EXPECT_EXCEPTIONS | {"subTest"}

# On a value that may have come from the sample: those of plain data, and of a test case.
_DATA_METHODS = """all any bit_length copy decode difference flatten get intersection is_integer
isdisjoint isoformat issubset issuperset items keys most_common reverse sort strftime tolist
total_seconds union values"""
_CASE_METHODS = """assertAlmostEqual assertCountEqual assertDictEqual assertEqual assertFalse
assertGreater assertGreaterEqual assertIn assertIs assertIsInstance assertIsNone assertIsNot
assertIsNotNone assertLess assertLessEqual assertListEqual assertMultiLineEqual assertNotAlmostEqual
assertNotEqual assertNotIn assertNotRegex assertRaises assertRaisesRegex assertRegex
assertSequenceEqual assertSetEqual assertTrue assertTupleEqual fail subTest"""
METHODS = frozenset([*dir(str), *_DATA_METHODS.split(), *_CASE_METHODS.split()])
_FIELDS = """args day days denominator dtype hour imag maxDiff minute month ndim numerator real
second seconds shape size year"""
FIELDS = frozenset(_FIELDS.split())


def allowed_objects() -> dict[int, object]:
    """Return what may be used of those modules that are loaded, by id."""
    found = {}
    for module_name, names in MODULES.items():
        space = vars(sys.modules[module_name]) if module_name in sys.modules else {}
        for name in space if names == EVERYTHING else names.split():
            # A module's own exception would come back as a builtin one.
            if name in space and not name.startswith("_") and not is_exception(space[name]):
                found[id(space[name])] = space[name]
    return found


def is_exception(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, BaseException)
