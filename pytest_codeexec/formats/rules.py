"""How each format's own harness judges a sample: its time limit, imports and comparison."""

from msgspec.structs import replace

from pytest_codeexec.model import Rules

# Some harnesses import numpy for every sample. This imports it for those that use it.
_NUMPY = """\
np = numpy = type(sys)("numpy")
np.__getattr__ = lambda name: getattr(__import__("numpy"), name)
"""
_LEETCODE_MODULES = (
    *("string", "re", "datetime", "collections", "heapq", "bisect", "copy", "math", "random"),
    *("statistics", "itertools", "functools", "operator", "io", "sys", "json"),
)
# `builtins` follows `math` and `operator`, to bring back the `pow` that takes three arguments.
LEETCODE_NAMES = (
    "".join(f"from {module} import *\n" for module in [*_LEETCODE_MODULES, "builtins", "typing"])
    + f"import {', '.join(_LEETCODE_MODULES)}\n"
)
# No name here hides a builtin, so these cannot break a program that is right without them.
_APPS_NAMES = f"""\
import collections, fractions, heapq, itertools, math, random, sys, time
from collections import ChainMap, Counter, OrderedDict, defaultdict, deque
from functools import lru_cache
from heapq import *
from itertools import accumulate, combinations, permutations, product
from math import ceil, cos, exp, fabs, floor, gcd, log, log2, sin, sqrt, tan
from sys import stdin, stdout
from typing import List, Tuple
{_NUMPY}"""
CONTEST_CALL_NAMES = LEETCODE_NAMES + _APPS_NAMES
_HUMANEVAL_X_NAMES = f"""\
import math, re, sys, copy, datetime, itertools, collections, heapq, statistics, functools
import hashlib, string
from typing import *
from collections import *
{_NUMPY}"""

# The files that a harness includes before each sample, by language.
_CPP_FILES = "stdlib.h algorithm math.h stdio.h vector string climits cstring iostream"
HUMANEVAL_X_INCLUDES = {"cpp": _CPP_FILES}
HUMANEVALPACK_INCLUDES = {
    "cpp": f"{_CPP_FILES} cmath numeric set map queue stack list deque sstream fstream"
}
COMPOSER_INCLUDES = {"cpp": f"{_CPP_FILES} map", "c": "stdio.h stdbool.h math.h stdlib.h"}

TESTS = Rules(name="HumanEval-style", denylist=False, output_bytes=16 * 2**20)
MBPP = replace(TESTS, name="MBPP")
MBPP_PLUS = replace(TESTS, name="MBPP+")
HUMANEVAL_X = replace(TESTS, name="HumanEval-X", time_s=5.0, prelude=_HUMANEVAL_X_NAMES)
HUMANEVALPACK = replace(HUMANEVAL_X, name="HumanEvalPack", time_s=10.0)
BIGCODEBENCH = replace(TESTS, name="BigCodeBench", time_s=240.0, prelude="import os, sys\n")
MULTIPL_E = replace(TESTS, name="MultiPL-E", time_s=15.0)

_EACH_TEST = replace(TESTS, time_scope="test")
HUMANEVAL_PLUS = replace(_EACH_TEST, name="HumanEval+", time_s=1.0, total_s=60.0)
COMPOSER = replace(_EACH_TEST, name="Composer", time_s=5.0)
LIVECODEBENCH = replace(
    _EACH_TEST, name="LiveCodeBench", time_s=6.0, prelude=LEETCODE_NAMES, recursion_limit=50_000
)

_CONTEST = replace(_EACH_TEST, time_s=4.0, recursion_limit=600_000)
APPS = replace(_CONTEST, name="APPS", prelude=_APPS_NAMES)
VERL = replace(_CONTEST, name="verl", time_s=5.0, prelude=CONTEST_CALL_NAMES)
CODEFORCES = replace(_CONTEST, name="Codeforces", compare="words", ignore_case=True)
CODE_CONTESTS = replace(CODEFORCES, name="code_contests", tolerance=1e-5)
