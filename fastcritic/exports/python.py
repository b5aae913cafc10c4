"""Rules as the source of a Python function. A rule's tree is rewritten and printed, so no user's text becomes code."""

import ast
import textwrap

from fastcritic._support.errors import InputError
from fastcritic.critics import Critic
from fastcritic.critics.rules import CHANGED, EVENT, POTENTIAL, is_condition, names_in, parse
from fastcritic.domains import RESTART, AnyDomain, FiniteDomain, Simulator, as_rules
from fastcritic.exports.reading import reader_of


def _expression(source: str, **parts: ast.expr) -> ast.expr:
    """Our own source, with some of its names replaced by trees."""

    class Filler(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return parts.get(node.id, node)

    return Filler().visit(ast.parse(source, mode="eval").body)


class _Translator:
    """From a rule's tree to Python's, in which the variables are entries of `before` and `after`."""

    def __init__(self, domain: AnyDomain, discount: float) -> None:
        self.domain, self.discount = domain, discount
        outcomes = domain.outcomes if isinstance(domain, FiniteDomain) else None
        self.has_jumps = bool(outcomes and ((outcomes.next_state == RESTART) & ~outcomes.terminated).any())
        self.parts = list(domain.actions) if isinstance(domain, Simulator) and domain.action_bounds else []
        self.needs: set[str] = set()  # of "name", "events", "jumped" and "sign"

    def value(self, node: ast.expr, side: str = "before") -> ast.expr:
        """As a number, where Python's `and` and `or` would give one of their operands."""
        tree = self.tree(node, side)
        return _expression("bool(X)", X=tree) if isinstance(node, ast.BoolOp) else tree

    def tree(self, node: ast.expr, side: str = "before") -> ast.expr:
        match node:
            case ast.Name(id=name):
                return self._named(name, side)
            case ast.Attribute(attr=name):
                return _expression("after[N]", N=ast.Constant(name))
            case ast.BoolOp(op=op, values=parts):
                return ast.BoolOp(op, [self.tree(part, side) for part in parts])
            case ast.UnaryOp(op=op, operand=operand):
                return ast.UnaryOp(op, (self.tree if isinstance(op, ast.Not) else self.value)(operand, side))
            case ast.BinOp(left=left, op=op, right=right):
                return ast.BinOp(self.value(left, side), op, self.value(right, side))
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                return ast.Tuple([self.value(part, side) for part in parts])
            case ast.Compare(left=left, ops=ops, comparators=others):
                has_text = any(isinstance(getattr(each, "value", None), str) for each in ast.walk(node))
                first, *rest = (
                    self._action_name(each, side) if has_text else self.value(each, side) for each in (left, *others)
                )
                return ast.Compare(first, ops, rest)
            case ast.Call(func=ast.Name(id=name), args=arguments):
                return self._called(name, arguments, side)
        return node

    def _action_name(self, node: ast.expr, side: str) -> ast.expr:
        if not (isinstance(node, ast.Name) and node.id == "action"):
            return self.value(node, side)
        self.needs.add("name")
        return ast.Name("name")

    def _named(self, name: str, side: str) -> ast.expr:
        if name in self.domain.variables:
            return _expression(f"{side}[N]", N=ast.Constant(name))
        if self.parts and name in (*self.parts, "action"):
            return _expression("parts[N]", N=ast.Constant(self.parts.index(name) if name in self.parts else 0))
        if name in self.domain.events:
            return self._called(EVENT, [ast.Constant(name)], side)
        if name == "end" and self.has_jumps:
            self.needs.add("jumped")
            return _expression("terminated or jumped")
        return _expression({"step": "1", "end": "terminated"}.get(name, name))

    def _called(self, name: str, arguments: list[ast.expr], side: str) -> ast.expr:
        if name == EVENT:
            self.needs.add("events")
            return _expression("N in events", N=arguments[0])
        if name == CHANGED:
            old, new = ([self.tree(each, when) for each in arguments] for when in ("before", "after"))
            return _expression(
                "A != B", A=ast.Tuple(new) if new[1:] else new[0], B=ast.Tuple(old) if old[1:] else old[0]
            )
        if name == POTENTIAL:
            before, after = (self.value(arguments[0], when) for when in ("before", "after"))
            return _expression("(0 if terminated else G * A) - B", G=ast.Constant(self.discount), A=after, B=before)
        self.needs.add(name)
        return ast.Call(ast.Name(name), [self.value(each, side) for each in arguments], [])


def _payment(rule: str, weight: float, translator: _Translator) -> str:
    tree, operator = translator.tree(parse(rule)), "-=" if weight < 0 else "+="
    is_flag = isinstance(parse(rule), ast.Name) and rule.strip() in ("stay", "end", *translator.domain.events)
    if is_condition(rule) or is_flag:
        return f"if {ast.unparse(tree)}:\n    total {operator} {abs(weight)!r}"
    amount = ast.Constant(abs(weight))
    return f"total {operator} {ast.unparse(amount if rule.strip() == 'step' else ast.BinOp(amount, ast.Mult(), tree))}"


def python_source(domain: AnyDomain, critic: Critic) -> str:
    """A module with the function `reward`, which imports nothing of ours."""
    if (rules := as_rules(critic)) is None:
        raise InputError(f"Only rules make a short function, not the {critic.features} features: export to .csv.")
    translator = _Translator(domain, domain.agent.gamma if critic.discount is None else critic.discount)
    payments = [_payment(rule, weight, translator) for rule, weight in rules.items()]
    names, needs = set().union(*map(names_in, rules)), translator.needs
    reader = reader_of(domain, [name for name in domain.variables if name in names], "stay" in names)
    setup = ["before, after = variables(state), variables(next_state)"] if reader.source else []
    setup += [f"stay = {reader.stay}"] if "stay" in names else []
    top = [reader.source] if reader.source else []
    actions = "as the task takes it"
    if translator.parts:
        actions = f"{', '.join(translator.parts)}, within the bounds of the task"
        setup.append('parts = [float(each) for each in getattr(action, "flat", action)]')
    elif "name" in needs or ("action" in names and isinstance(domain.action_values[0], str)):
        top.insert(0, f"ACTIONS = {domain.actions!r}")
        actions = "its name, or its place in ACTIONS"
        setup.append("name = action if isinstance(action, str) else ACTIONS[action]")
        setup += (
            ["action = ACTIONS.index(name)"]
            if any("action" in payment.replace("'action", "") for payment in payments)
            else []
        )
    top += ["def sign(x):\n    return int(x > 0) - int(x < 0)"] if "sign" in needs else []
    more = [need for need in ("events", "jumped") if need in needs]
    notes = [f"state, next_state: {reader.takes}.", f"action: {actions}.", "fitness: the task's own reward."]
    notes += ["events: the names of what happened in the step."] if "events" in needs else []
    notes += ["jumped: whether the step led to a new start without ending the episode."] if "jumped" in needs else []
    body = "\n".join(
        ['"""The reward of one step.\n', *notes, '"""', *setup, "total = 0.0", *payments, "return float(total)"]
    )
    parameters = ", ".join(["state, action, next_state, fitness, terminated", *more])
    function = f"def reward({parameters}):\n{textwrap.indent(body, '    ')}"
    return "\n\n\n".join([f"# A reward for {domain.name!r}, exported by fastcritic.", *top, function]) + "\n"
