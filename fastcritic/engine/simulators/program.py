"""A critic's rules, translated into the instructions of `kernels/simulators/rules.py`."""

import ast
import functools
from collections.abc import Iterable, Mapping

import numpy as np

from fastcritic.critics.rules import CHANGED, EVENT, POTENTIAL, parse
from fastcritic.domains import Simulator
from fastcritic.kernels.simulators import frame as at
from fastcritic.kernels.simulators import rules as op

_ARITHMETIC = {ast.Add: op.ADD, ast.Sub: op.SUBTRACT, ast.Mult: op.MULTIPLY, ast.Div: op.DIVIDE}
_FUNCTIONS = {"abs": op.ABS, "sign": op.SIGN, "min": op.MIN, "max": op.MAX}


class Program:
    """What pays some rules, which `check_rules` has passed. Each value is known by its row of the frame.

    Attributes:
        instructions: Their last one writes REWARD.
        registers: The first values of the rows from `Rows.registers` on: constants, and room for results.
    """

    def __init__(self, domain: Simulator, weights: Mapping[str, float], discount: float) -> None:
        self._domain, self._rows, self._discount = domain, domain.dynamics.spaces.rows, discount
        self._known: dict[float | tuple[int, int, int], int] = {}
        self._lines: list[tuple[int, int, int, int]] = []
        self.registers: list[float] = []
        terms = [self._term(rule, weight) for rule, weight in weights.items() if weight] or [self._constant(0.0)]
        last = terms.pop() if len(terms) > 1 else self._constant(0.0)
        self._lines.append((op.ADD, at.REWARD, self._joined(op.ADD, terms), last))
        self.instructions = np.array(self._lines, np.int64)

    def _term(self, rule: str, weight: float) -> int:
        value = self._value(parse(rule), self._rows.before)
        return value if weight == 1 else self._apply(op.MULTIPLY, value, self._constant(weight))

    def _constant(self, value: float) -> int:
        if value not in self._known:
            self._known[value] = self._rows.registers + len(self.registers)
            self.registers.append(value)
        return self._known[value]

    def _apply(self, operation: int, first: int, second: int = 0) -> int:
        if (key := (operation, first, second)) not in self._known:
            self._known[key] = self._rows.registers + len(self.registers)
            self.registers.append(0.0)
            self._lines.append((operation, self._known[key], first, second))
        return self._known[key]

    def _joined(self, operation: int, values: Iterable[int]) -> int:
        return functools.reduce(functools.partial(self._apply, operation), values)

    def _truth(self, value: int) -> int:
        return self._apply(op.LESS, self._constant(0.0), self._apply(op.ABS, value))

    def _not(self, truth: int) -> int:
        return self._apply(op.SUBTRACT, self._constant(1.0), truth)

    def _value(self, node: ast.expr, state: int) -> int:
        """`state` is the first row of the variables that plain names mean."""
        match node:
            case ast.Constant(value=int() | float() as number):
                return self._constant(float(number))
            case ast.Name(id=name):
                return self._named(name, state)
            case ast.Attribute(attr=name):
                return self._named(name, self._rows.after)
            case ast.BoolOp(op=join, values=parts):
                truths = [self._truth(self._value(part, state)) for part in parts]
                return self._joined(op.MULTIPLY if isinstance(join, ast.And) else op.MAX, truths)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return self._not(self._truth(self._value(operand, state)))
            case ast.UnaryOp(op=sign, operand=operand):
                factor = self._constant(-1.0 if isinstance(sign, ast.USub) else 1.0)
                return self._apply(op.MULTIPLY, self._value(operand, state), factor)
            case ast.BinOp(left=left, op=operation, right=right):
                return self._apply(_ARITHMETIC[type(operation)], self._value(left, state), self._value(right, state))
            case ast.Compare(left=left, ops=relations, comparators=others):
                links = zip([left, *others], relations, others, strict=False)
                return self._joined(op.MULTIPLY, [self._compared(*link, state) for link in links])
        assert isinstance(node, ast.Call)
        return self._called(ast.unparse(node.func), node.args, state)

    def _called(self, name: str, arguments: list[ast.expr], state: int) -> int:
        if name == EVENT:
            return self._named(ast.literal_eval(arguments[0]), state)
        if name == CHANGED:
            return self._not(self._unchanged(map(ast.unparse, arguments)))
        if name != POTENTIAL:
            return self._apply(_FUNCTIONS[name], *(self._value(each, state) for each in arguments))
        gamma, ahead = self._constant(self._discount), self._value(arguments[0], self._rows.after)
        ahead = self._apply(op.UNLESS, self._apply(op.MULTIPLY, gamma, ahead), at.TERMINATED)
        return self._apply(op.SUBTRACT, ahead, self._value(arguments[0], state))

    def _named(self, name: str, state: int) -> int:
        domain = self._domain
        if name in domain.variables:
            return state + list(domain.variables).index(name)
        if name == "step":
            return self._constant(1.0)
        if name == "stay":
            return self._unchanged(domain.variables)
        if name in ("fitness", "end"):
            return at.FITNESS if name == "fitness" else at.TERMINATED
        if name != "action":  # then a part of a continuous one
            return at.ACTION + domain.actions.index(name)
        if domain.action_bounds or (domain.action_numbers == range(len(domain.actions))).all():
            return at.ACTION
        numbers = enumerate(domain.action_numbers.tolist())
        terms = [self._apply(op.MULTIPLY, self._is_action(index), self._constant(each)) for index, each in numbers]
        return self._joined(op.ADD, terms)

    def _unchanged(self, names: Iterable[str]) -> int:
        pairs = [(self._named(name, self._rows.before), self._named(name, self._rows.after)) for name in names]
        return self._joined(op.MULTIPLY, [self._apply(op.EQUAL, *pair) for pair in pairs])

    def _is_action(self, index: int) -> int:
        return self._apply(op.EQUAL, at.ACTION, self._constant(float(index)))

    def _compared(self, left: ast.expr, relation: ast.cmpop, right: ast.expr, state: int) -> int:
        if isinstance(relation, ast.Gt | ast.GtE):
            left, right = right, left
        if isinstance(relation, ast.Lt | ast.LtE | ast.Gt | ast.GtE):
            operation = op.LESS if isinstance(relation, ast.Lt | ast.Gt) else op.AT_MOST
            return self._apply(operation, self._value(left, state), self._value(right, state))
        options = right.elts if isinstance(right, ast.Tuple | ast.List) else [right]
        equal = self._joined(op.MAX, [self._equal(left, each, state) for each in options] or [self._constant(0.0)])
        return equal if isinstance(relation, ast.Eq | ast.In) else self._not(equal)

    def _equal(self, left: ast.expr, right: ast.expr, state: int) -> int:
        """The only texts that a simulator has are its actions' names."""
        texts = [each.value for each in (left, right) if isinstance(each, ast.Constant) and isinstance(each.value, str)]
        if len(texts) == 2:
            return self._constant(float(texts[0] == texts[1]))
        if texts:
            return self._is_action(self._domain.actions.index(texts[0]))
        return self._apply(op.EQUAL, self._value(left, state), self._value(right, state))
