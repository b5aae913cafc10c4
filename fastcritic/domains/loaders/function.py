"""Tables from a plain function, found by following it out from the start states."""

import copy
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from fastcritic._support.errors import InputError
from fastcritic.domains.finite.defaults import customise, new_domain
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.finite.mdp import MDP, RESTART, RowError
from fastcritic.domains.finite.tabulate import Listing, check_size, start_chances, tabulate
from fastcritic.domains.variables import hashable

MAX_STATES = 100_000  # by default, so that a state space without end is told in a second or so


class Outcome(NamedTuple):
    """One way in which a step may go.

    Attributes:
        probability: Its chance.
        next_state: Where it leads. None jumps to a start state, and the learner bootstraps through the jump.
        fitness: What it pays.
        terminated: Whether it ends the episode, and with it bootstrapping.
    """

    probability: float
    next_state: Any
    fitness: float = 0.0
    terminated: bool = False


Dynamics = Callable[[Any, Any], Iterable[Outcome]]
Starts = Sequence[Hashable] | Mapping[Hashable, float]


def from_function(
    dynamics: Dynamics | Sequence[Dynamics],
    actions: Sequence[Any],
    starts: Starts,
    *,
    weights: Sequence[float] = (),
    test: Sequence[Dynamics] = (),
    states: Sequence[Hashable] = (),
    observation: Callable[[Any], Hashable] | None = None,
    max_states: int = MAX_STATES,
    name: str = "function",
    **options: Any,
) -> FiniteDomain:
    """A domain from a function, which is followed out from the start states.

    Args:
        dynamics: A function from a state and an action to their outcomes, each an `Outcome` or a tuple in its order.
            An action with no outcome is illegal in that state. Or a list of such functions, one for each environment.
        actions: The actions, as the function takes them.
        starts: A list of equally likely start states, or a mapping from them to their chances.
        weights: How often each environment is dealt. By default, equally often.
        test: The functions of environments that are held out.
        states: The first states, in order. States are hashable values, dicts or dataclasses.
        observation: From a state to what the learner sees of it, any hashable value. By default, the whole state.
        max_states: More than this many are taken for a state space without end.
        name: What results call the domain.
        options: Those that `fastcritic.domain` takes for any domain, such as `features` and `events`.

    Returns:
        The domain, with defaults that suit its size and its payoffs.
    """
    training = [dynamics] if callable(dynamics) else list(dynamics)
    if not training or not all(map(callable, [*training, *test])):
        raise InputError("dynamics should be a function of a state and an action, or a list of such functions.")
    found, mdps = explore([*training, *test], actions, starts, states, max_states)
    if observation is not None:
        rows = _rows_of_q(observation, found)
        mdps = [mdp.replace(observation=rows) for mdp in mdps]
    trained_on, held_out = mdps[: len(training)], mdps[len(training) :]
    domain = new_domain(name, trained_on, states=found, actions=list(actions), weights=weights, held_out=held_out)
    return customise(domain, **options)


def _rows_of_q(observation: Callable[[Any], Hashable], states: Sequence[Hashable]) -> list[int]:
    """For each state, the number of its observation, in order of first appearance."""
    number: dict[Hashable, int] = {}
    rows = []
    for state in states:
        try:
            rows.append(number.setdefault(observation(state), len(number)))
        except TypeError as error:
            raise InputError(
                f"observation should be a function from a state to a hashable value. For {state!r:.60}: {error}."
            ) from error
    return rows


def explore(
    dynamics: Sequence[Dynamics],
    actions: Sequence[Any],
    starts: Starts,
    states: Sequence[Hashable] = (),
    max_states: int = MAX_STATES,
) -> tuple[list[Hashable], list[MDP]]:
    """The states, and one environment for each function. A function is asked only about the states that it can
    reach; the others keep the agent in place."""
    if not isinstance(starts, list | range | Mapping) or not starts or isinstance(actions, str | int):
        raise InputError("actions and starts should be lists, and not empty. Put a single start in one: [state].")
    check_size(len(starts), len(actions), 0)
    given: dict[Hashable, Any] = {}  # the user's own form of each state that cannot be hashed
    try:
        starts = starts if isinstance(starts, Mapping) else [_keyed(state, given) for state in starts]
        listed = dict.fromkeys([*(_keyed(state, given) for state in states), *starts])
        number = {state: index for index, state in enumerate(listed)}
    except TypeError as error:
        raise InputError(f"A state should be a number, text, a tuple, a dict or a dataclass: {error}.") from None
    explored = [_follow(function, actions, starts, number, given, max_states) for function in dynamics]
    found = list(number)
    start = start_chances(starts, found)
    return found, [tabulate(listing, found, actions, start) for listing in explored]


def _keyed(state: Any, given: dict[Hashable, Any]) -> Hashable:
    if isinstance(state, Hashable):
        return state
    given.setdefault(key := hashable(state), copy.deepcopy(state))
    return key


def _follow(
    function: Dynamics,
    actions: Sequence[Any],
    starts: Starts,
    number: dict[Hashable, int],
    given: dict[Hashable, Any],
    max_states: int,
) -> Listing:
    """Every outcome that can be reached from the starts, breadth first. New states are added to `number`."""
    queue, found = list(dict.fromkeys(starts)), list[tuple[Any, ...]]()
    queued = set(queue)
    for state in queue:
        source = number[state]
        for move, action in enumerate(actions):
            outcomes = function(copy.deepcopy(given[state]) if state in given else state, action)
            if not isinstance(outcomes, Iterable):
                raise RowError(
                    state, action, f"should give a list of outcomes, or [] if it is illegal, but gives {outcomes!r:.60}"
                )
            for count, outcome in enumerate(outcomes):
                try:
                    probability, ahead, fitness, terminated = outcome if len(outcome) == 4 else Outcome(*outcome)
                    if probability != 0:
                        ahead = _keyed(ahead, given) if given else ahead
                        index = RESTART if ahead is None else number.setdefault(ahead, len(number))
                        found.append((source, move, float(probability), index, float(fitness), bool(terminated)))
                except (TypeError, ValueError):
                    form = "(probability, hashable next state, fitness, terminated)"
                    raise RowError(state, action, f"should give a list of {form}, but lists {outcome!r:.60}") from None
                if probability != 0 and not (ahead is None or terminated or ahead in queued):
                    queued.add(ahead)
                    queue.append(ahead)
                if len(number) > max_states or count > max_states:
                    raise InputError(
                        f"The states seem to have no end: after {max_states:,}, more still come from state "
                        f"{state!s:.80}, action {action}. If there really are so many, raise max_states."
                    )
    return Listing.of(found)
