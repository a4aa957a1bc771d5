"""Decides whether all that a task's tests do with the sample is call it and look at the result.

Every node of the tests, and of the task's helpers that they use, must be known to `allow_list`.
The first that is not raises `Doubt`, and the task is open.
"""

import ast
import builtins
import math
import re
import sys
from types import ModuleType
from typing import Any, NamedTuple

from . import allow_list, sample
from .protocol import MODULE_NAME, SOLUTION, TASK_FILE
from .reading import Import, Reading, Scopes, children, imported_modules, last_name, walk

_UNKNOWN = object()
"""Stands for what was imported from a module that is not on the list."""
_CONSTANTS = (int, float, complex, str, type(None))
_DISPLAYS = (ast.List, ast.Tuple, ast.Set, ast.Dict, ast.ListComp, ast.SetComp, ast.DictComp)


class Doubt(Exception):
    """The tests may need to share a process with the sample."""


class Sealed(NamedTuple):
    """What sealed tests need in their own process."""

    functions: tuple[str, ...]
    """The sample's, which the tests call."""
    helpers: list[ast.stmt]
    """The task's imports, functions and classes, of which the tests get their own copy."""


def seal(reading: Reading) -> Sealed:
    """Return what the tests need to run apart. Raises Doubt if the task must be open."""
    return _Inspection(reading).run()


def _require(condition: object, what: str) -> None:
    if not condition:
        raise Doubt(what)


class _Inspection:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._helpers, reads = _helpers_used(reading)
        self._nodes = reading.nodes + list(walk(ast.Module(self._helpers, [])))
        self._parents = {child: node for node in self._nodes for child in children(node)}
        self._given_imports = [node for node in reading.given if isinstance(node, Import)]
        imports = self._given_imports + [node for node in self._nodes if isinstance(node, Import)]
        self._known = _import_all(imports)
        """What the prelude and the imports bind."""
        self._allowed: dict[int, object] = {}
        self._defined = {n.name: n for n in self._nodes if isinstance(n, ast.FunctionDef)}
        self._classes = {n.name for n in self._nodes if isinstance(n, ast.ClassDef)}
        self._variables = self._find_variables()
        left = reading.left_to_sample | reads - vars(builtins).keys() - reading.helpers.keys()
        self._theirs = (left - self._known.keys()) | (left & reading.asked_for)
        self._subjects = set(self._theirs)
        """The sample's functions, and the variables that hold nothing else."""
        self._through_module: set[str] = set()
        self._fields = allow_list.FIELDS | self._own_fields()
        self._follow_subjects()

    def run(self) -> Sealed:
        for node in self._nodes:
            _require(isinstance(node, allow_list.SYNTAX), type(node).__name__)
            if not self._is_annotation(node):
                self._check(node)
        reading = self._reading
        functions = {reading.imported_from_sample.get(name, name) for name in self._theirs}
        functions |= self._through_module
        self._check_functions(functions)
        self._check_globals()
        return Sealed(tuple(sorted(functions)), [*self._given_imports, *self._helpers])

    def _find_variables(self) -> dict[str, list[ast.AST]]:
        """Return, for each variable of any scope, the nodes in which it is bound."""
        found: dict[str, list[ast.AST]] = {}
        for node in self._nodes:
            match node:
                case ast.Name(name, ast.Store()):
                    found.setdefault(name, []).append(self._parents[node])
                case ast.arg(name) | ast.ExceptHandler(name=str(name)):
                    found.setdefault(name, []).append(node)
        return found

    def _own_fields(self) -> set[str]:
        """Return the attributes that the task's classes and test cases give their objects."""
        found = set()
        for node in self._nodes:
            match node:
                case ast.Attribute(ast.Name("self" | "cls"), name, ast.Store()):
                    found.add(name)
                case ast.ClassDef(body=body):
                    stored = (
                        n for s in body if not isinstance(s, ast.FunctionDef) for n in walk(s)
                    )
                    found.update(n.id for n in stored if isinstance(n, ast.Name))
        return found

    def _follow_subjects(self) -> None:
        """Add the variables and parameters that are given a function of the sample."""
        count = -1
        while count != len(self._subjects):
            count = len(self._subjects)
            for node in self._nodes:
                match node:
                    case ast.Assign([ast.Name(name)], value) if self._is_subject(value):
                        self._subjects.add(name)
                    case ast.Call(ast.Name(name), given) if name in self._defined:
                        for parameter, value in zip(self._defined[name].args.args, given):  # noqa: B905
                            if self._is_subject(value):
                                self._subjects.add(parameter.arg)

    def _is_subject(self, node: ast.AST) -> bool:
        match node:
            case ast.Name(name):
                return name in self._subjects
            case ast.Attribute(owner):
                return self._is_instance(owner) or self._is_module(owner)
        return False

    def _is_module(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Name) and self._known.get(node.id) is sample.module

    def _is_instance(self, node: ast.AST) -> bool:
        """Whether this is `Solution()`, or a variable that is given nothing else."""
        match node:
            case ast.Call(ast.Name(name), [], []):
                return name == SOLUTION and name in self._theirs
            case ast.Name(name) if name in self._variables:
                values = [getattr(each, "value", None) for each in self._variables[name]]
                return all(
                    isinstance(each, ast.Call) and self._is_instance(each) for each in values
                )
        return False

    def _resolve(self, node: ast.AST) -> Any:
        """Return the builtin or imported object that a name stands for, or else None."""
        match node:
            case ast.Name(name) if name not in self._subjects and name not in self._defined:
                if name in self._variables or name in self._classes:
                    return None
                return self._known.get(name, vars(builtins).get(name))
            case ast.Attribute(owner, name):
                module = self._resolve(owner)
                if isinstance(module, ModuleType) and module is not sample.module:
                    return getattr(module, name, _UNKNOWN)
        return None

    def _check(self, node: ast.AST) -> None:
        parent = self._parents.get(node)
        if self._is_instance(node):
            is_named = isinstance(parent, ast.Assign) and self._is_instance(parent.targets[0])
            _require(is_named or isinstance(parent, ast.Attribute), "an object of the sample")
        match node:
            case ast.Name(ctx=ast.Load()) | ast.Attribute():
                self._check_reference(node, parent)
            case ast.Call():
                self._check_call(node)
            case ast.Lambda():
                _require(self._is_only_called(node), "a function is passed")
            case ast.GeneratorExp():
                _require(self._is_consumed(node), "an iterator is passed")
            case ast.Compare(left, operators, rights):
                for operator, first, second in zip(operators, [left, *rights], rights):  # noqa: B905
                    if isinstance(operator, ast.Is | ast.IsNot):
                        _require(_is_no_object(first) or _is_no_object(second), "identity")
            case ast.ExceptHandler(type=caught) if caught:
                self._check_expected(caught)
            case ast.Assert(test) | ast.Expr(ast.Call(ast.Attribute(ast.Name("self"))) as test):
                self._check_assertion(test)
            case ast.withitem(context):
                _require(last_name(context) in allow_list.CONTEXTS, "a context manager")
            case ast.ClassDef():
                self._check_class(node)
            case ast.FunctionDef(name, decorator_list=decorators):
                if name.startswith("test") or "fixture" in map(last_name, decorators):
                    self._check_fixtures(node)

    def _check_reference(self, node: ast.Name | ast.Attribute, parent: ast.AST | None) -> None:
        name, value = last_name(node), self._resolve(node)
        is_owner = isinstance(parent, ast.Attribute)
        if self._is_subject(node):
            self._check_subject(node, parent)
        elif value is not None:
            is_builtin_exception = allow_list.is_exception(value) and value.__module__ == "builtins"
            is_data = isinstance(value, _CONSTANTS) or is_builtin_exception
            _require(value is not StopIteration, name)
            is_module = isinstance(value, ModuleType) and is_owner
            _require(is_data or is_module or self._is_allowed(value), name)
            if callable(value) and not is_owner and not _is_builtin_class(value):
                is_operand = isinstance(parent, ast.Compare | ast.ClassDef | ast.Expr)
                _require(self._is_only_called(node) or is_operand or self._is_looked_at(node), name)
        elif isinstance(node, ast.Attribute):
            self._check_attribute(node)
        elif name in self._defined and name not in self._variables:
            _require(self._is_only_called(node), "a function is passed")
        elif name in self._classes:
            _require(self._is_only_called(node) or self._is_looked_at(node), "a class is passed")

    def _is_allowed(self, value: object) -> bool:
        if id(value) not in self._allowed:
            self._allowed = allow_list.allowed_objects()  # More modules may be loaded by now.
        return id(value) in self._allowed

    def _check_subject(self, node: ast.Name | ast.Attribute, parent: ast.AST | None) -> None:
        if isinstance(node, ast.Attribute) and self._is_module(node.value):
            self._through_module.add(node.attr)
        if last_name(node) == SOLUTION:
            _require(parent and self._is_instance(parent), "a class of the sample")
            return
        is_handed_on = isinstance(parent, ast.Call) and last_name(parent) in self._defined
        is_renamed = isinstance(parent, ast.Assign) and self._is_subject(parent.targets[0])
        _require(self._is_only_called(node) or is_handed_on or is_renamed, last_name(node))

    def _check_attribute(self, node: ast.Attribute) -> None:
        name = node.attr
        _require(not name.startswith("_"), name)
        if self._is_only_called(node):
            is_known = name in allow_list.METHODS or name in self._defined
            _require(is_known or self._is_own(node.value), name)
        elif name not in self._fields:
            parent = self._parents[node]  # It may be a method, which must not be passed.
            is_passed = isinstance(parent, ast.Call) and self._is_subject(parent.func)
            _require(self._is_own(node.value) and not is_passed, name)

    def _is_own(self, node: ast.AST) -> bool:
        """Whether this is surely a value that the tests made, and not one of the sample's."""
        match node:
            case ast.Call(function):
                hands_back = last_name(function) in ("next", "copy", "deepcopy", "min", "max")
                return self._resolve(function) is not None and not hands_back
            case ast.Name(name) if name in self._variables:
                return all(map(self._binds_own, self._variables[name]))
        return isinstance(node, (*_DISPLAYS, ast.Constant)) or self._resolve(node) is not None

    def _binds_own(self, binding: ast.AST) -> bool:
        match binding:
            case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
                return not isinstance(value, ast.Name) and self._is_own(value)
        return isinstance(binding, ast.withitem)

    def _check_call(self, node: ast.Call) -> None:
        function, name = node.func, last_name(node)
        value = self._resolve(function)
        if isinstance(function, ast.Name) and value is None and not self._is_subject(function):
            # Any other variable may hold a function that the sample returned.
            _require(name not in self._variables, f"{name} is called")
        _require(isinstance(function, ast.Name | ast.Attribute), "a result is called")
        if value is not None and {name, getattr(value, "__module__", "")} & allow_list.LAZY:
            _require(self._is_consumed(node), "an iterator is passed")
        if allow_list.is_exception(value) or (value is not None and name == "Random"):
            self._check_stays(node)
        if name in allow_list.EXPECT_EXCEPTIONS and not self._is_subject(function):
            _require(node.args, name)
            self._check_expected(node.args[0])
        if name in ("assertIs", "assertIsNot"):
            _require(any(map(_is_no_object, node.args[:2])), "identity")

    def _check_assertion(self, test: ast.expr) -> None:
        """Doubt one that calls only builtins: it must mean the sample's `sum` or `pow`."""
        names = [n for n in walk(test) if isinstance(n, ast.Name) and n.id != "self"]
        if any(map(self._is_only_called, names)):
            is_given = [self._resolve(name) is not None for name in names]
            _require(not all(is_given), "only builtins are called")

    def _check_stays(self, call: ast.Call) -> None:
        """Doubt this call if its result, which cannot be copied, could get to the sample."""
        match self._parents[call]:
            case ast.Assign([ast.Name(name)]):
                uses = [n for n in self._nodes if isinstance(n, ast.Name) and n.id == name]
                places = [self._parents[use] for use in uses if isinstance(use.ctx, ast.Load)]
            case parent:
                places = [parent]
        _require(all(isinstance(each, ast.Raise | ast.Attribute) for each in places), "uncopyable")

    def _check_expected(self, caught: ast.expr) -> None:
        for each in caught.elts if isinstance(caught, ast.Tuple) else [caught]:
            _require(allow_list.is_exception(self._resolve(each)), "an exception is not builtin")

    def _check_class(self, node: ast.ClassDef) -> None:
        """Doubt a class with bases, but for a test case, whose objects never cross."""
        if node in self._helpers:
            _require(not node.bases and not node.keywords, node.name)
        else:
            bases = list(map(last_name, node.bases))
            _require(
                bases == ["TestCase"] or (node.name.startswith("Test") and not bases), node.name
            )

    def _check_fixtures(self, test: ast.FunctionDef) -> None:
        """Doubt pytest's own fixtures, which patch or give access to output and files."""
        if self._reading.code.kind != "pytest":
            return
        owner = self._parents[test]
        decorators = test.decorator_list + getattr(owner, "decorator_list", [])
        named = [d.args[0] for d in decorators if isinstance(d, ast.Call) and d.args]
        provided = {"self", *self._defined, *re.findall(r"\w+", " ".join(map(ast.unparse, named)))}
        _require(provided.issuperset(each.arg for each in test.args.args), "a fixture")

    def _is_only_called(self, node: ast.AST) -> bool:
        """Whether this function is called, here or by something that cannot pass it on."""
        match self._parents[node]:
            case ast.Call(function) as call:
                takes_functions = last_name(call) in allow_list.TAKE_FUNCTIONS
                return function is node or (takes_functions and not self._is_subject(function))
            case ast.keyword("key") as keyword:
                return self._is_looked_at(keyword)
        return isinstance(self._parents[node], ast.FunctionDef | ast.ClassDef)  # A decorator.

    def _is_looked_at(self, node: ast.AST) -> bool:
        """Whether this is an argument of a builtin, a library or a method, not of the sample."""
        call = self._parents[node]
        if isinstance(call, ast.keyword):
            call = self._parents[call]
        if not isinstance(call, ast.Call) or self._is_subject(call.func):
            return False
        return last_name(call) not in self._defined

    def _is_consumed(self, node: ast.AST) -> bool:
        is_looped_over = isinstance(self._parents[node], ast.For | ast.comprehension | ast.Starred)
        return is_looped_over or self._is_looked_at(node)

    def _is_annotation(self, node: ast.AST) -> bool:
        while isinstance(node, ast.expr):
            parent = self._parents[node]
            if node in (getattr(parent, "annotation", None), getattr(parent, "returns", None)):
                return True
            node = parent
        return False

    def _check_functions(self, names: set[str]) -> None:
        """Doubt each name left to the sample that may be a class or a variable."""
        reading = self._reading
        _require(names, "the tests call nothing of the sample")
        calls = [node for node in self._nodes if isinstance(node, ast.Call)]
        called = set(map(last_name, calls))
        called |= {last_name(a) for c in calls if last_name(c) in self._defined for a in c.args}
        called |= {reading.imported_from_sample.get(name, name) for name in called}
        shown = {getattr(node, "name", ""): node for node in reading.given + reading.reference}
        imports = [node for node in reading.reference if isinstance(node, Import)]
        imported = {*vars(math), *(each.asname or each.name for n in imports for each in n.names)}
        for name in names - {SOLUTION}:
            if name in shown:
                _require(isinstance(shown[name], ast.FunctionDef), f"{name} is a class")
            else:
                is_used = name in called or name == reading.code.entry_point
                _require(is_used and not name[:1].isupper(), f"{name} may be a class or a variable")
                # Given `isclose`, the sample would be shown the expected values.
                _require(name in reading.asked_for or name not in imported, f"{name} is imported")
        if reading.code.entry_point is None:
            # They may be the very functions that the sample was to mend.
            _require(not reading.code.starter or not self._helpers, "the starter is called")

    def _check_globals(self) -> None:
        """Doubt globals of the tests that may be meant for the sample to see."""
        reading = self._reading
        bound = reading.scopes.bound - self._known.keys() - reading.imported_from_sample.keys()
        entry = {reading.code.entry_point, *reading.helpers}
        _require(bound.isdisjoint({*vars(builtins), *entry}), "a name is replaced")
        if reading.code.reference:
            return  # It shows whether the sample needs them.
        unused = bound - reading.scopes.read - {"METADATA", "_"} - self._classes
        for name in unused:
            is_fixture = name in self._variables and name in self._defined
            _require(name.startswith("test") or is_fixture, f"{name} is unused")
        for node in self._nodes:
            match node:
                case ast.Expr(ast.Call(function, [], [])) if self._is_subject(function):
                    raise Doubt("a call is made for its effect on some variable")


def _helpers_used(reading: Reading) -> tuple[list[ast.stmt], set[str]]:
    """Return the task's definitions that the tests need, and the globals they read."""
    wanted = [name for name, node in reading.helpers.items() if isinstance(node, ast.ClassDef)]
    wanted += reading.scopes.read & reading.helpers.keys()
    used, reads = set(), set()
    while wanted:
        name = wanted.pop()
        if name not in used:
            used.add(name)
            reads |= Scopes(ast.unparse(reading.helpers[name])).read
            wanted += reads & reading.helpers.keys()
    return [node for name, node in reading.helpers.items() if name in used], reads


def _import_all(imports: list[Import]) -> dict[str, Any]:
    """Carry out the imports on top of the prelude, but for packages that are not listed."""
    names = {name: value for name, value in sample.names.items() if not name.startswith("__")}
    sample.register(sample.module)
    for node in imports:
        packages = {module.partition(".")[0] for module in imported_modules(node)}
        if isinstance(node, ast.ImportFrom) and packages & {MODULE_NAME, "__future__"}:
            continue
        if packages <= {*allow_list.MODULES, *sys.stdlib_module_names, MODULE_NAME}:
            try:
                exec(compile(ast.Module([node], []), TASK_FILE, "exec"), names)
            except ImportError as error:
                raise Doubt(str(error)) from None
            continue
        for alias in node.names:
            _require(alias.name != "*", "unknown names are imported")
            names[alias.asname or alias.name.partition(".")[0]] = _UNKNOWN
    return names


def _is_builtin_class(value: object) -> bool:
    return isinstance(value, type) and value.__module__ == "builtins"


def _is_no_object(node: ast.AST) -> bool:
    """Whether `is` with this operand asks about a value or a type, and not about an identity."""
    match node:
        case ast.Constant(None | True | False) | ast.Call(ast.Name("type")):
            return True
    return False
