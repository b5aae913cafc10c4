"""Dyna-Q and Dyna-Q+ (Sutton 1990): after each real step, Q learns from steps replayed out of a model."""

from typing import ClassVar, Literal

from pydantic import Field

from fastcritic._support.validation import Whole
from fastcritic.agents.q_learning import QLearning, greedy_value
from fastcritic.kernels.codegen.parts import Kept, Lesson, learner
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.policy import count_legal, epsilon_greedy, greatest, nth_legal, prefer_first
from fastcritic.kernels.simd.arithmetic import any_lane, convert, sqrt, where
from fastcritic.kernels.simd.memory import is_masked, new_row
from fastcritic.kernels.simd.types import Ints, Mask, Reals, Row
from fastcritic.kernels.tables import Table, draw, get, get_row, put, put_row, td_error, td_update

# A pair's record. Its transitions form a chain, with the most recently discovered first.
_TRIES, _LAST_TRIED, _LATEST, _CHAIN, _PAIR_WORDS = range(5)
_REWARD, _DISCOUNT, _AHEAD, _COUNT, _LINK, _TRANSITION_WORDS = range(6)


MAX_PLANNING_STEPS = 100_000


class DynaQ(QLearning):
    """Q-learning that after each step also learns from `planning_steps` steps replayed out of a model.

    Attributes:
        gamma: The discount.
        planning_steps: Replays after each step.
        outcomes: The model replays a pair's "latest" outcome, or draws by the "counts" of all that it has had.
    """

    name: str = "dyna-q"
    gamma: float = Field(default=0.95, ge=0, le=1)
    planning_steps: Whole = Field(default=5, ge=0, le=MAX_PLANNING_STEPS)
    outcomes: Literal["latest", "counts"] = "latest"
    plans_untried: ClassVar[bool] = False  # whether replays take in actions that were never tried

    @property
    def updates(self) -> int:
        return 4 * (1 + self.planning_steps)

    @property
    def samples_counts(self) -> bool:
        """Whether a replay draws among all of a pair's outcomes."""
        return self.outcomes == "counts"

    @property
    def staleness_bonus(self) -> float:
        """What a replay pays for each square root of a step since its pair was tried."""
        return 0.0


class DynaQPlus(DynaQ):
    """Dyna-Q whose plans pay `kappa` * sqrt(steps since the pair was really tried), and take in untried actions.

    Attributes:
        kappa: The size of that bonus.
    """

    name: str = "dyna-q+"
    kappa: float = Field(default=1e-3, ge=0)
    plans_untried: ClassVar[bool] = True

    @property
    def staleness_bonus(self) -> float:
        return self.kappa


@inline
def _append(items: Table, at: Ints, item: Ints, wanted: Mask) -> None:
    old = get(items, at)
    put(items, at, where(wanted, convert(item, old), old))


@inline
def _remember(lesson: Lesson, cell: Ints, transition: Ints, pairs: Table, model: Table, by_counts: Mask) -> Mask:
    """Returns whether this was the pair's first try."""
    pair, seen = new_row(lesson.reward, _PAIR_WORDS), new_row(lesson.reward, _TRANSITION_WORDS)
    get_row(pairs, cell, pair)
    get_row(model, transition, seen)
    fresh, number = seen[_COUNT] == 0.0, convert(transition, lesson.reward)
    seen[_COUNT] = seen[_COUNT] + 1.0
    mean = seen[_REWARD] + (lesson.reward - seen[_REWARD]) / seen[_COUNT]
    seen[_REWARD], seen[_DISCOUNT] = where(by_counts, mean, lesson.reward), lesson.discount
    seen[_AHEAD], seen[_LINK] = convert(lesson.ahead, number), where(fresh, pair[_CHAIN], seen[_LINK])
    pair[_TRIES], pair[_LAST_TRIED] = pair[_TRIES] + 1.0, lesson.number
    pair[_LATEST], pair[_CHAIN] = number, where(fresh, number, pair[_CHAIN])
    put_row(pairs, cell, pair)
    put_row(model, transition, seen)
    return pair[_TRIES] == 1.0


@inline
def _list_first_try(
    lesson: Lesson, first_try: Mask, n_actions: int, visited: Table, n_visited: Row, tried: Table, n_tried: Table
) -> None:
    here = lesson.observation
    known = get(n_tried, here)
    first_visit = first_try & (known == 0.0)
    _append(tried, here * n_actions + convert(known, here), lesson.action, first_try)
    put(n_tried, here, where(first_try, known + 1.0, known))
    _append(visited, convert(n_visited[0], here), here, first_visit)
    n_visited[0] = where(first_visit, n_visited[0] + 1.0, n_visited[0])


@inline
def _recall(pair: Row, model: Table, dice: Row, by_counts: Mask, like: Ints, seen: Row) -> None:
    """The pair's latest transition, or one of them all with a chance in proportion to its count."""
    at = where(by_counts, pair[_CHAIN], pair[_LATEST])
    get_row(model, convert(at, like), seen)
    if any_lane(by_counts):
        left = where(by_counts, draw(dice, by_counts, at) * pair[_TRIES], -1.0)
        while any_lane(left >= seen[_COUNT]):
            onward = left >= seen[_COUNT]
            left, at = where(onward, left - seen[_COUNT], left), where(onward, seen[_LINK], at)
            get_row(model, convert(at, like), seen)


@inline
def _pair_to_replay(
    source: Ints, share: Reals, table: Table, q: Row, tried: Table, n_tried: Table, untried: Mask
) -> Ints:
    """The cell of one of the actions tried in `source`, or where `untried` ones count too, of any legal action."""
    first = source * len(q)
    action = convert(share * len(q), source)
    if is_masked(q):
        get_row(table, source, q)
        action = nth_legal(q, share * count_legal(q), source)
    among_tried = convert(get(tried, first + convert(share * get(n_tried, source), source)), source)
    return first + where(untried, action, among_tried)


@learner(
    "dyna-q",
    "dyna-q+",
    appraise=greedy_value,
    pairs=Kept("pair", _PAIR_WORDS),
    model=Kept("transition", _TRANSITION_WORDS),
    visited=Kept("observation"),
    n_visited=Kept("life"),
    tried=Kept("pair"),
    n_tried=Kept("observation"),
)
def plan_and_decide(
    lesson: Lesson,
    transition: Ints,
    table: Table,
    dice: Row,
    q: Row,
    exploration: Reals,
    weights: Row,
    pairs: Table,
    model: Table,
    visited: Table,
    n_visited: Row,
    tried: Table,
    n_tried: Table,
    planning_steps: Reals,
    staleness_bonus: Reals,
    gamma: Reals,
    samples_counts: Reals,
    plans_untried: Reals,
    first_tie: Reals,
) -> Reals:
    """`visited` lists observations, and `tried` each one's actions, in the order in which they were first met."""
    here, n_actions = lesson.observation, len(q)
    first_try = _remember(lesson, here * n_actions + lesson.action, transition, pairs, model, samples_counts > 0.0)
    if any_lane(first_try):
        _list_first_try(lesson, first_try, n_actions, visited, n_visited, tried, n_tried)

    pair, seen, done = new_row(gamma, _PAIR_WORDS), new_row(gamma, _TRANSITION_WORDS), 0
    while any_lane(planning_steps > done):
        planning = planning_steps > done
        source = convert(get(visited, convert(draw(dice, planning, gamma) * n_visited[0], here)), here)
        cell = _pair_to_replay(source, draw(dice, planning, gamma), table, q, tried, n_tried, plans_untried > 0.0)
        get_row(pairs, cell, pair)
        untried = pair[_TRIES] == 0.0  # imagined to stay in place and pay nothing
        _recall(pair, model, dice, planning & ~untried & (samples_counts > 0.0), here, seen)
        get_row(table, where(untried, source, convert(seen[_AHEAD], here)), q)
        reward = where(untried, 0.0, seen[_REWARD]) + staleness_bonus * sqrt(lesson.number - pair[_LAST_TRIED])
        old = get(table, cell)
        new = td_update(old, lesson.alpha, td_error(old, reward, where(untried, gamma, seen[_DISCOUNT]), greatest(q)))
        put(table, cell, where(planning, new, old))
        done += 1

    get_row(table, lesson.next, q)
    prefer_first(q, first_tie > 0.0)
    return epsilon_greedy(q, exploration, weights)
