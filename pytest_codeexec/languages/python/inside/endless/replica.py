"""A copy of a loop, with the variables and functions that it uses, that runs on its own."""

import ast
from collections.abc import Callable, Iterator
from types import CodeType, FrameType, FunctionType
from typing import Any

from .operations import hooks, pure_builtin
from .rewriting import compile_function, compile_turn
from .values import Deadline, Foreign, Pile, SomeFloat, SomeInt, is_modest, require

FUNCTION = 0x1  # CO_OPTIMIZED: a function's code, not a module's or a class's.
_UNBOUND = object()
_PAUSING = 0x20 | 0x80 | 0x200  # CO_GENERATOR, CO_COROUTINE and CO_ASYNC_GENERATOR.
_MOST_VALUES = 5000


class State:
    """A deep copy of variables, taken apart into its numbers and its shape, which is all else.

    Two states are the same, aliases included, if both parts are. `change` replaces each number.
    """

    def __init__(
        self, variables: dict[str, Any], change: Callable[[Any], Any] | None = None
    ) -> None:
        self.shape: list[object] = [sorted(variables)]
        self.numbers: list[Any] = []
        self.has_pile = False
        self._change = change
        self._copied: dict[int, tuple[int, Any]] = {}
        self.variables = {name: self._copy(variables[name]) for name in sorted(variables)}

    def _copy(self, value: Any) -> Any:
        require(len(self.shape) < _MOST_VALUES)
        kind = type(value)
        require(type(kind) is type)  # Even comparing a class could run its metaclass's code.
        if kind is int or issubclass(kind, SomeInt):
            return self._number(int, value if is_modest(value) else SomeInt())
        if kind in (float, SomeFloat):
            return self._number(float, value if is_modest(value) else SomeFloat())
        if value is None or kind is bool or (kind is str and is_modest(value)):
            self.shape.append((kind, value))
            return value
        if kind is str or (kind is Pile and value.kind is str):
            return self._pile(value)
        if kind is tuple and is_modest(value):
            self.shape.append((tuple, len(value)))
            return tuple(map(self._copy, value))
        if kind in (list, Pile) or (kind is dict and is_modest(value)):
            return self._mutable(value)
        foreign = value if kind is Foreign else Foreign(value)
        self.shape.append(foreign.identity)
        return foreign

    def _number(self, kind: type, number: Any) -> Any:
        self.shape.append(kind)
        self.numbers.append(self._change(number) if self._change else number)
        return self.numbers[-1]

    def _pile(self, value: Any) -> Pile:
        if type(value) is not Pile:
            value = Pile(type(value), len(value))
        self.has_pile = True
        self.shape.append((Pile, value.kind))
        return Pile(value.kind, self._number(int, value.length))

    def _mutable(self, value: Any) -> Any:
        if id(value) in self._copied:
            place, copy = self._copied[id(value)]
            self.shape.append(place)
            return copy
        place = len(self.shape)
        if type(value) is Pile or not is_modest(value):
            copy = self._pile(value)
        else:
            self.shape.append((type(value), len(value)))
            if type(value) is list:
                copy = list(map(self._copy, value))
            else:
                copy = {self._copy(key): self._copy(item) for key, item in value.items()}
        self._copied[id(value)] = place, copy
        return copy


class Replica:
    """The loop and the functions it calls share one namespace, where each name has one meaning."""

    def __init__(
        self, frame: FrameType, loop: ast.While, tree: ast.Module, deadline: Deadline
    ) -> None:
        self._tree, self._filename, self._deadline = tree, frame.f_code.co_filename, deadline
        self._turn = compile_turn(loop)
        self._namespace: dict[str, Any] = {}
        self._originals: dict[str, Any] = {}
        self._variables: dict[str, Any] = {}
        names = [node for node in ast.walk(loop) if isinstance(node, ast.Name)]
        self.assigned = {node.id for node in names if not isinstance(node.ctx, ast.Load)}
        code, values = frame.f_code, frame.f_locals
        own = {*_locals_of(code), *code.co_freevars}
        is_function = code.co_flags & FUNCTION
        require(not code.co_flags & _PAUSING and (is_function or values is frame.f_globals))
        for name in {node.id for node in names}:
            if is_function and name in own:
                self._bind(name, values.get(name, _UNBOUND))
            else:
                self._bind(name, _global(name, frame.f_globals, frame.f_builtins))
        self.start = State(self._variables)

    def run(self, variables: dict[str, Any], turns: int) -> dict[str, Any]:
        """Return the variables after some turns. Raises if the loop ends, or at any doubt."""
        self._deadline.check()
        namespace = self._namespace
        namespace.clear()
        namespace.update(variables | hooks(self._deadline))
        for _ in range(turns):
            exec(self._turn, namespace)
            require(namespace.pop(".goes_on", False))
        return {name: namespace[name] for name in self._originals if name in namespace}

    def _bind(self, name: str, value: Any) -> None:
        if name in self._originals:
            require(self._originals[name] is value)
            return
        self._originals[name] = value
        call = self._twin(value) if type(value) is FunctionType else pure_builtin(value)
        if value is not _UNBOUND:
            self._variables[name] = Foreign(value, call) if call else value

    def _twin(self, function: Any) -> FunctionType | None:
        """Make the rewritten copy of one of the sample's plain functions."""
        self._deadline.check()
        code, defaults = function.__code__, function.__defaults__
        node = self._definition(code)
        if node is None or code.co_flags & _PAUSING or code.co_kwonlyargcount:
            return None
        if any(type(value) not in (bool, int, str, type(None)) for value in defaults or ()):
            return None
        twin = compile_function(node)
        if _locals_of(twin) != _locals_of(code):  # A statement that was left out declared a name.
            return None
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        for name in set(_outer_names(twin)):
            require(name not in self.assigned)
            if name in cells:
                self._bind(name, cells[name].cell_contents)
            else:
                self._bind(name, _global(name, function.__globals__, function.__builtins__))
        return FunctionType(twin, self._namespace, None, defaults)

    def _definition(self, code: CodeType) -> ast.FunctionDef | None:
        if code.co_filename == self._filename:
            for node in ast.walk(self._tree):
                if isinstance(node, ast.FunctionDef) and node.lineno == code.co_firstlineno:
                    return node if node.name == code.co_name else None
        return None


def _global(name: str, module: dict[str, Any], builtins: dict[str, Any]) -> Any:
    require(type(module) is type(builtins) is dict)
    return module.get(name, builtins.get(name, _UNBOUND))


def _locals_of(code: CodeType) -> set[str]:
    return {name for name in code.co_varnames + code.co_cellvars if name.isidentifier()}


def _outer_names(code: CodeType) -> Iterator[str]:
    """Yield the globals that rewritten code reads. It has no attributes."""
    yield from filter(str.isidentifier, code.co_names)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _outer_names(inner)
