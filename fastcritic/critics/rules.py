"""Rules: a condition on a step, or a small formula, whose value a critic pays a weight for.

A rule is written like a Python expression, such as `stay and thirsty` or `abs(next.velocity)`. It is parsed, checked
against a short list of forms and then interpreted. It is never run as code.
"""

import ast
import functools
import keyword
import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fastcritic._support.errors import InputError, suggest

RULES = "rules"  # the feature set of a critic whose weights are named by rules
AFTER, POTENTIAL, EVENT, CHANGED = "next", "potential", "event", "changed"
OF_THE_STEP = ("fitness", "step", "stay", "end", "action")
FUNCTIONS: dict[str, Callable[..., Any]] = {"abs": np.abs, "sign": np.sign, "min": np.minimum, "max": np.maximum}
RESERVED = frozenset({*OF_THE_STEP, *FUNCTIONS, AFTER, POTENTIAL, EVENT, CHANGED})
_ARGUMENTS = {"abs": 1, "sign": 1, "min": 2, "max": 2, POTENTIAL: 1, EVENT: 1, CHANGED: None}
_ARITHMETIC = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}
_ORDERS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
_LONGEST = 500  # characters
_FORMS = "names, next.NAME, numbers, text in quotes, == != < <= > >= in, and or not, + - * /, and " + ", ".join(
    _ARGUMENTS
)


class StepColumns(NamedTuple):
    """Steps as rules see them. Each field but the last holds one value, or an array with one for each step."""

    before: Mapping[str, Any]  # the state variables
    after: Mapping[str, Any]
    action: Any  # a number
    action_name: Any
    fitness: Any
    stay: Any
    end: Any
    terminated: Any  # after which a potential is 0
    events: Mapping[str, Any]
    gamma: float  # that potentials are paid at


@functools.lru_cache(maxsize=65_536)
def parse(rule: str) -> ast.expr:
    """The tree of a rule, which has only the allowed forms. Callers must not change it."""
    if len(rule) > _LONGEST:
        raise InputError(f"The rule {rule:.40}... has over {_LONGEST} characters: split it into several.")
    plain = rule.translate(str.maketrans("\u2018\u2019\u201c\u201d\u2212", "''\"\"-"))  # as word processors type them
    try:
        tree = ast.parse(" ".join(plain.split("\n")).strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        advice = "Write == to compare. " if "=" in rule and "==" not in rule else ""
        raise InputError(f"Cannot read the rule {rule!r}. {advice}A rule may use {_FORMS}.") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.expr) and not _is_allowed(node):
            raise InputError(f"In the rule {rule!r}, {ast.unparse(node)} is not allowed. A rule may use {_FORMS}.")
    return tree


def _is_allowed(node: ast.expr) -> bool:
    match node:
        case ast.Name() | ast.BoolOp() | ast.Tuple() | ast.List() | ast.Attribute(value=ast.Name(id="next")):
            return True
        case ast.Constant(value=value):
            return isinstance(value, str) or (isinstance(value, int | float) and abs(value) < 1e300)
        case ast.UnaryOp(op=op) | ast.BinOp(op=op):
            return type(op) in (ast.Not, ast.USub, ast.UAdd, *_ARITHMETIC)
        case ast.Compare(ops=ops):
            return not any(isinstance(op, ast.Is | ast.IsNot) for op in ops)
        case ast.Call(func=ast.Name(id="changed"), args=[_, *_] as arguments, keywords=[]):
            return all(isinstance(each, ast.Name) for each in arguments)
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
            return len(arguments) == _ARGUMENTS.get(name)
    return False


def is_readable(rule: str) -> bool:
    """Whether a text has the form of a rule."""
    try:
        return bool(parse(rule))
    except InputError:
        return False


def event_rule(name: str) -> str:
    """The rule that holds on an event."""
    return (
        name if name.isidentifier() and name not in RESERVED and not keyword.iskeyword(name) else f"{EVENT}({name!r})"
    )


def is_condition(rule: str) -> bool:
    """Whether a rule is, by its form, true or false on each step."""
    tree = parse(rule)
    return isinstance(tree, ast.BoolOp | ast.Compare) or (
        isinstance(tree, ast.UnaryOp) and isinstance(tree.op, ast.Not)
    )


def looks_ahead(rule: str) -> bool:
    """Whether a rule reads a variable after the step."""
    return any(isinstance(node, ast.Name) and node.id in (AFTER, POTENTIAL, CHANGED) for node in ast.walk(parse(rule)))


def names_in(rule: str) -> set[str]:
    """The variables, events and parts of the step that a rule names."""
    nodes = list(ast.walk(parse(rule)))
    names = {node.id for node in nodes if isinstance(node, ast.Name)} - {*_ARGUMENTS, AFTER}
    return names | {node.attr for node in nodes if isinstance(node, ast.Attribute)}


def values_of(rule: str, steps: StepColumns, check_texts: bool = False) -> Any:
    """A rule's value on each step, as floats. With `check_texts`, a text that none of these steps has is refused."""
    try:
        with np.errstate(all="ignore"):
            return _number(_Interpreter(steps, check_texts).value(parse(rule)))
    except InputError as error:
        raise InputError(str(error) if repr(rule) in str(error) else f"In the rule {rule!r}, {error}") from None


def _is_text(value: Any) -> bool:
    return np.asarray(value).dtype.kind in "UO"


def _number(value: Any) -> Any:
    if _is_text(value):
        raise InputError("text stands where a number or a truth is needed: compare it, as in NAME == 'TEXT'.")
    return np.asarray(value, float)


def _differs(before: Any, after: Any) -> Any:
    """A variable that both states lack has not changed."""
    return np.not_equal(before, after) & (np.equal(before, before) | np.equal(after, after))


def _truth(value: Any) -> Any:
    return value if np.asarray(value).dtype == bool else np.nan_to_num(_number(value)) != 0


class _Interpreter:
    def __init__(self, steps: StepColumns, check_texts: bool) -> None:
        self.steps, self.check_texts = steps, check_texts

    def value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=value):
                return value if isinstance(value, str) else float(value)  # type: ignore[arg-type]
            case ast.Name(id=name):
                return self._named(name)
            case ast.Attribute(attr=name):
                return self._variable(name, self.steps.after)
            case ast.BoolOp(op=op, values=parts):
                join = np.logical_and if isinstance(op, ast.And) else np.logical_or
                return functools.reduce(join, (_truth(self.value(part)) for part in parts))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return np.logical_not(_truth(self.value(operand)))
            case ast.UnaryOp(op=op, operand=operand):
                return _number(self.value(operand)) * (-1 if isinstance(op, ast.USub) else 1)
            case ast.BinOp(left=left, op=op, right=right):
                return _ARITHMETIC[type(op)](_number(self.value(left)), _number(self.value(right)))
            case ast.Compare(left=left, ops=ops, comparators=others):
                return functools.reduce(np.logical_and, map(self._compared, [left, *others], ops, others))
            case ast.Call(func=ast.Name(id=name), args=arguments):
                return self._called(name, arguments)
        raise InputError(f"{ast.unparse(node)} can stand only after `in`.")

    def _named(self, name: str) -> Any:
        if name in OF_THE_STEP:
            return 1.0 if name == "step" else getattr(self.steps, name)
        if name in self.steps.events and name not in self.steps.before:
            return self.steps.events[name]
        return self._variable(name, self.steps.before)

    def _variable(self, name: str, variables: Mapping[str, Any]) -> Any:
        if name not in variables:
            known = [*variables, *self.steps.events, *OF_THE_STEP]
            raise InputError(f"{name!r} is no variable or event. {suggest(name, known)} Text needs quotes.")
        return variables[name]

    def _called(self, name: str, arguments: list[ast.expr]) -> Any:
        steps = self.steps
        if name == EVENT:
            if (event := str(getattr(arguments[0], "value", ""))) not in steps.events:
                raise InputError(f"{event!r} is no event. {suggest(event, steps.events)}")
            return steps.events[event]
        if name == CHANGED:
            sides = (
                [self._variable(ast.unparse(each), side) for each in arguments] for side in (steps.before, steps.after)
            )
            return functools.reduce(np.logical_or, map(_differs, *sides))
        if name == POTENTIAL:
            if names_in(ast.unparse(arguments[0])) - steps.before.keys() or looks_ahead(ast.unparse(arguments[0])):
                raise InputError(f"a potential is of state variables alone, without next: {', '.join(steps.before)}.")
            after = _Interpreter(steps._replace(before=steps.after), False).value(arguments[0])
            return np.where(steps.terminated, 0.0, steps.gamma * _number(after)) - _number(self.value(arguments[0]))
        return FUNCTIONS[name](*(_number(self.value(each)) for each in arguments))

    def _compared(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Any:
        if type(op) in _ORDERS:
            return _ORDERS[type(op)](_number(self.value(left)), _number(self.value(right)))
        if isinstance(op, ast.In | ast.NotIn) and not isinstance(right, ast.Tuple | ast.List):
            raise InputError("`in` needs a list, as in action in ('up', 'down').")
        options = right.elts if isinstance(op, ast.In | ast.NotIn) else [right]  # type: ignore[attr-defined]
        equal = functools.reduce(np.logical_or, (self._equal(left, each) for each in options), False)
        return equal if isinstance(op, ast.Eq | ast.In) else np.logical_not(equal)

    def _equal(self, left: ast.expr, right: ast.expr) -> Any:
        if isinstance(left, ast.Constant):
            left, right = right, left
        first, second = self.value(left), self.value(right)
        if isinstance(left, ast.Name) and left.id == "action" and _is_text(second):
            first = self.steps.action_name
        if _is_text(first) != _is_text(second):
            raise InputError(
                f"{ast.unparse(left)} is {'text' if _is_text(first) else 'a number'}, and {ast.unparse(right)} is not."
            )
        equal = np.equal(first, second)
        if self.check_texts and isinstance(second, str) and not np.any(equal):
            raise InputError(f"{ast.unparse(left)} is never {second!r}. {suggest(second, np.unique(first).tolist())}")
        return equal
