"""Carries calls from sealed tests to the sample's process, and what comes of them back.

The tests send `(target, arguments, keywords)`. The sample's side answers with the result, the
exception if there was one, and the arguments again, since it may have changed them.
"""

import builtins
import marshal
import operator
import os
import sys
from collections.abc import Callable
from functools import cached_property, partial
from time import process_time
from typing import Any, NoReturn

from pytest_codeexec.judging import values
from pytest_codeexec.judging.showing import message, shown
from pytest_codeexec.sandbox.inside.wire import PARTNER_IN_FD, PARTNER_OUT_FD, write_all

from . import errors, sample
from .allow_list import is_exception
from .channel import Channel, flush_output
from .crossing import Crossing
from .errors import CROSSED, Trouble
from .protocol import SOLUTION, Assignment, SamplePart

LENGTH_BYTES = 4
LONGEST_MESSAGE = 2**28
CHUNK = 2**16
REPORT_EVERY_S = 0.02

# All that the tests can ask of an object that stays with the sample. None compares it with a value
# of theirs, so none shows it an expected one.
_QUESTIONS: dict[str, Callable[..., object]] = {
    f"<{question.__name__}>": question
    for question in (
        *(iter, next, len, str, repr, int, float, getattr),
        *(operator.getitem, operator.eq, operator.lt, operator.le),
    )
}
_QUESTIONS["<call>"] = lambda function, *keys: function(*keys)


def _send(data: bytes) -> None:
    write_all(PARTNER_OUT_FD, len(data).to_bytes(LENGTH_BYTES, "little") + data)


def _receive() -> bytes:
    """Read one message. The sides take turns, so no other can follow it."""
    received = bytearray()
    size = LENGTH_BYTES
    while len(received) < size:
        chunk = os.read(PARTNER_IN_FD, CHUNK)
        if not chunk:
            raise EOFError
        received += chunk
        if len(received) >= LENGTH_BYTES:
            size = LENGTH_BYTES + int.from_bytes(received[:LENGTH_BYTES], "little")
        if size > LONGEST_MESSAGE:
            raise MemoryError
    return bytes(received[LENGTH_BYTES:])


class _SampleSide(Crossing):
    def other(self, value: object) -> object:
        kind = type(value)
        digest = id(value) if kind.__hash__ is None else hash(value)
        role = "object"
        if hasattr(kind, "__next__"):
            role = "iterator"
        elif hasattr(kind, "__float__") and hasattr(kind, "__sub__"):
            role = "number"
        facts = [shown(value), values.truth(value), digest, role]
        return {"kept": [self.remember(value), *facts]}

    def equal(self, value: object, plain: object) -> object:
        if type(plain) not in _COPIES:
            return self.tagged(plain)
        return {"copy": [self.tagged(plain), self.remember(value)]}


def serve(assignment: Assignment, channel: Channel) -> NoReturn:
    """Be the sample's side: load it, and answer calls until the tests have gone."""
    part = SamplePart(*marshal.loads(assignment.work))
    sample.watch_loops(assignment, channel.leave_endless)
    if part.tests_use_random:  # Or it would draw the very numbers that they do.
        sys.modules["random"].seed(1)
    sample.load(assignment, channel)
    exec(part.imports, sample.names)
    side = _SampleSide(1, {name: sample.names.get(name) for name in part.classes})
    pid = os.getpid()
    held: dict[int, object] = {}
    """For each iterator, the arguments that it may still change."""
    reply = side.pack([name for name in part.functions if name in sample.names])
    while os.getpid() == pid:  # A fork of the sample may come back here.
        try:
            flush_output()
            _send(reply)
            asked = _receive()
        except (EOFError, OSError):
            break
        given = None
        try:
            target, arguments, keywords = side.unpack(asked)
            given = held.get(id(arguments[0])) if target == "<next>" else (arguments, keywords)
            result = _function(target)(*arguments, **dict(keywords))
            if hasattr(type(result), "__next__"):
                held.setdefault(id(result), given)
            reply = side.pack((result, None, given))
        except BaseException as error:  # noqa: BLE001 - the tests may expect any of them.
            reply = side.pack((None, _exception_parts(error), given))
    channel.leave()


_instances: dict[int, object] = {}


def _function(target: Any) -> Any:
    if isinstance(target, str):
        return _QUESTIONS.get(target) or sample.names[target]
    class_name, instance, method = target
    if instance not in _instances:
        _instances[instance] = sample.names[class_name]()
    return getattr(_instances[instance], method)


def _exception_parts(error: BaseException) -> tuple[object, ...]:
    names = (kind.__name__ for kind in type(error).__mro__)
    name = next(name for name in names if is_exception(vars(builtins).get(name)))
    return name, error.args, message(error), tuple(errors.trouble(error))


class Remote(Crossing):
    """The tests' side. Whatever goes wrong with the other side ends the job, past any `except`."""

    def __init__(self, channel: Channel, classes: dict[str, type]) -> None:
        super().__init__(0, classes)
        self._channel = channel
        self._unreported_s = 0.0
        self.instances = 0

    def more_builders(self) -> dict[str, Callable[[Any], object]]:
        return {"kept": self._stand_in, "copy": self._copy}

    def other(self, value: object) -> NoReturn:
        self._channel.leave(
            "fault",
            f"its tests pass {shown(value)} to the sample, which cannot be copied. "
            'Give the task "metadata": {"sealed": false}',
        )

    def functions(self, wanted: tuple[str, ...]) -> dict[str, object]:
        """Wait for the sample to load. Return a stand-in for each wanted name that it has."""
        defined = self._exchange(None, lambda reply: [str(name) for name in list.copy(reply)])
        return {name: _Function(self, name) for name in wanted if name in defined}

    def call(self, target: object, /, *arguments: object, **keywords: object) -> Any:
        """Have the sample's side make a call. Return its result, or raise its exception."""
        began = process_time()
        result, error = self._exchange(
            self.pack((target, arguments, tuple(keywords.items()))), _read
        )
        self._unreported_s += process_time() - began
        if self._unreported_s > REPORT_EVERY_S:
            self._channel.send("overhead", self._unreported_s)
            self._unreported_s = 0.0
        if isinstance(error, StopIteration) and target != "<next>":
            # `map` would take it for the end of its items, and so the rest would go untested.
            crossed, error = vars(error), RuntimeError(message(error))
            vars(error).update(crossed)
        if error:
            raise error
        return result

    def _exchange(self, request: bytes | None, read: Callable[[Any], Any]) -> Any:
        try:
            if request is not None:
                _send(request)
            return read(self.unpack(_receive()))
        except (EOFError, OSError):
            self._channel.leave()  # The sample's own job shows why it has gone.
        except MemoryError:
            self._channel.leave("stop", "memory", "returned a value that is too large", None)
        except Exception:  # noqa: BLE001 - the sample chooses what there is to read.
            self._channel.leave("stop", "crash", "sent a value that cannot be read", None)

    def _stand_in(self, parts: list[Any]) -> object:
        number, text, truth, digest, role = parts
        kept = _STAND_INS[role](self, text, truth, hash(digest))
        self.remember(kept, number)
        return kept

    def _copy(self, parts: list[Any]) -> object:
        plain, number = parts
        copy = _COPIES[type(plain)](plain)
        copy._ask = self.call
        self.remember(copy, number)
        return copy


def _read(reply: Any) -> tuple[object, BaseException | None]:
    result, raised, _given = tuple.__iter__(reply)
    if raised is None:
        return result, None
    name, arguments, text, (reason, what, line) = raised
    kind = vars(builtins)[name]
    if not (is_exception(kind) and reason in (*errors.FATAL, "exception", "missing_module")):
        raise TypeError(name)
    try:
        error: BaseException = kind(*arguments)
    except TypeError:
        error = Exception()
    if type(error) is not kind or str(error) != text:  # The sample's class words it differently.
        error = _worded(kind, str(text))
        error.args = arguments
    vars(error)[CROSSED] = Trouble(reason, str(what), line if line is None else max(1, int(line)))
    return None, error


def _worded(kind: Any, text: str) -> BaseException:
    worded: Any = type(kind.__name__, (kind,), {"__str__": lambda _: text})
    try:
        return worded.__new__(worded)  # type: ignore[no-any-return]
    except TypeError:  # A group of exceptions cannot be empty.
        return Exception(text)


class _Function:
    """A function of the sample, or its class whose methods the tests call."""

    def __init__(self, remote: Remote, name: str) -> None:
        self._remote = remote
        self.__name__ = name

    def __call__(self, /, *arguments: object, **keywords: object) -> object:
        if self.__name__ == SOLUTION:
            return _Instance(self._remote, self.__name__)
        return self._remote.call(self.__name__, *arguments, **keywords)


class _Instance:
    def __init__(self, remote: Remote, class_name: str) -> None:
        remote.instances += 1
        self.__call = remote.call
        self.__identity = (class_name, remote.instances)

    def __getattr__(self, method: str) -> object:
        return partial(self.__call, (*self.__identity, method))


def _asking(question: str) -> Any:
    return lambda self, *keys: self._ask(question, self, *keys)


def _comparing(question: str) -> Any:
    def compare(self: Any, other: object) -> object:
        if isinstance(other, SampleObject):
            return self._ask(question, self, other) is True
        return NotImplemented

    return compare


def _attribute(self: Any, name: str) -> object:
    if name.startswith("_"):
        raise AttributeError(name)
    found = self._ask("<getattr>", self, name)
    if isinstance(found, SampleObject):
        found._takes_keys = name == "get"
    return found


# An object of a subclass, such as a named tuple. Handed back, it is the sample's own again.
_ASKED = {"__str__": _asking("<str>"), "__repr__": _asking("<repr>"), "__getattr__": _attribute}
_COPIES: dict[type, Any] = {
    base: type(base.__name__, (base,), _ASKED)
    for base in (int, float, str, bytes, tuple, frozenset)
}


class SampleObject(values.Opaque):
    """An object that stays with the sample. The tests can take it apart, and convert it."""

    def __init__(self, remote: Remote, text: str, truth: bool | None, digest: int) -> None:
        super().__init__(text, truth)
        self._ask = remote.call
        self._digest = digest
        self._takes_keys = False

    __iter__ = _asking("<iter>")
    __len__ = _asking("<len>")
    __str__ = _asking("<str>")
    __int__ = _asking("<int>")
    __float__ = _asking("<float>")
    __getitem__ = _asking("<getitem>")
    __getattr__ = _attribute
    __eq__ = _comparing("<eq>")
    __lt__ = _comparing("<lt>")
    __le__ = _comparing("<le>")

    def __hash__(self) -> int:
        return self._digest

    def __call__(self, *keys: object) -> object:
        if keys and not self._takes_keys:
            raise TypeError(f"sealed tests cannot hand a value to {self!r}")
        return self._ask("<call>", self, *keys)


class SampleIterator(SampleObject):
    __next__ = _asking("<next>")


def _as_float(operation: Callable[..., object]) -> Any:
    return lambda self, *others: operation(self._value, *others)


class SampleNumber(SampleObject):
    """A number that equals no plain one, such as sympy's. The tests reckon with it as a float."""

    @cached_property
    def _value(self) -> float:
        """It is asked once, or it could be above one bound and then below the other."""
        return float(self)

    __abs__ = _as_float(abs)
    __round__ = _as_float(round)
    __add__ = __radd__ = _as_float(operator.add)
    __mul__ = __rmul__ = _as_float(operator.mul)
    __sub__ = _as_float(operator.sub)
    __rsub__ = _as_float(lambda own, other: other - own)
    __truediv__ = _as_float(operator.truediv)
    __lt__, __le__ = _as_float(operator.lt), _as_float(operator.le)
    __gt__, __ge__ = _as_float(operator.gt), _as_float(operator.ge)


_STAND_INS = {"object": SampleObject, "iterator": SampleIterator, "number": SampleNumber}
