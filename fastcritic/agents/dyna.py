"""Dyna-Q and Dyna-Q+ (Sutton 1990): after each real step, Q learns from steps replayed out of a model."""

from typing import ClassVar, Literal, NamedTuple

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
_TRIES, _LAST_TRIED, _ENTRY, _CHAIN, _PAIR_WORDS = range(5)
_REWARD, _DISCOUNT, _AHEAD, _COUNT, _LINK, _TRANSITION_WORDS = range(6)
# An entry of the list of tried pairs is like a transition's first words, and holds the latest step; then its cell.
_CELL, _ENTRY_WORDS = 3, 4
_OBSERVATION, _N_TRIED, _VISIT_WORDS = range(3)  # an entry of the list of visited observations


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
    lifetimes_version: ClassVar[int] = 1
    plans_untried: ClassVar[bool] = False  # whether replays take in actions that were never tried

    @property
    def updates(self) -> int:
        return 4 * (1 + self.planning_steps)

    def needs_float64(self, steps: int, n_outcomes: int) -> bool:
        too_many = max(steps, n_outcomes) >= 2**24  # its model holds counts and indices
        return too_many or self.staleness_bonus > 0 or super().needs_float64(steps, n_outcomes)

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
    lifetimes_version: ClassVar[int] = 0
    plans_untried: ClassVar[bool] = True

    @property
    def staleness_bonus(self) -> float:
        return self.kappa


class Memory(NamedTuple):
    """Observations are listed as they were first met, and under each its actions as they were first tried."""

    ranks: Table  # of each observation in `visited`, counted from 1
    visited: Table
    tried: Table  # by rank and turn
    pairs: Table
    model: Table  # by transition


@inline
def _list_first_try(lesson: Lesson, is_first: Mask, n_actions: int, memory: Memory, n_visited: Row) -> Reals:
    """Returns the pair's place in `tried`, in the lanes where this was its first try."""
    here, visit = lesson.observation, new_row(lesson.reward, _VISIT_WORDS)
    rank = get(memory.ranks, here)
    n_visited[0] = where(rank == 0.0, n_visited[0] + 1.0, n_visited[0])
    rank = where(rank == 0.0, n_visited[0], rank)
    put(memory.ranks, here, rank)
    get_row(memory.visited, convert(rank - 1.0, here), visit)
    place = (rank - 1.0) * n_actions + visit[_N_TRIED]
    visit[_OBSERVATION], visit[_N_TRIED] = convert(here, rank), where(is_first, visit[_N_TRIED] + 1.0, visit[_N_TRIED])
    put_row(memory.visited, convert(rank - 1.0, here), visit)
    return place


@inline
def _count(lesson: Lesson, transition: Ints, pair: Row, model: Table) -> None:
    """Add a step to its transition's count and mean reward."""
    seen = new_row(lesson.reward, _TRANSITION_WORDS)
    get_row(model, transition, seen)
    is_new = seen[_COUNT] == 0.0
    seen[_COUNT] = seen[_COUNT] + 1.0
    seen[_REWARD] = seen[_REWARD] + (lesson.reward - seen[_REWARD]) / seen[_COUNT]
    seen[_DISCOUNT], seen[_AHEAD] = lesson.discount, convert(lesson.ahead, lesson.reward)
    seen[_LINK] = where(is_new, pair[_CHAIN], seen[_LINK])
    pair[_CHAIN] = where(is_new, convert(transition, lesson.reward), pair[_CHAIN])
    put_row(model, transition, seen)


@inline
def _remember(
    lesson: Lesson, n_actions: int, transition: Ints, memory: Memory, n_visited: Row, by_counts: Mask
) -> None:
    cell = lesson.observation * n_actions + lesson.action
    pair, entry = new_row(lesson.reward, _PAIR_WORDS), new_row(lesson.reward, _ENTRY_WORDS)
    get_row(memory.pairs, cell, pair)
    is_first = pair[_TRIES] == 0.0
    if any_lane(is_first):
        pair[_ENTRY] = where(is_first, _list_first_try(lesson, is_first, n_actions, memory, n_visited), pair[_ENTRY])
    if any_lane(by_counts):
        _count(lesson, transition, pair, memory.model)
    pair[_TRIES], pair[_LAST_TRIED] = pair[_TRIES] + 1.0, lesson.number
    put_row(memory.pairs, cell, pair)
    entry[_REWARD], entry[_DISCOUNT] = lesson.reward, lesson.discount
    entry[_AHEAD], entry[_CELL] = convert(lesson.ahead, lesson.reward), convert(cell, lesson.reward)
    put_row(memory.tried, convert(pair[_ENTRY], cell), entry)


@inline
def _draw_by_counts(pair: Row, model: Table, dice: Row, wanted: Mask, like: Ints, entry: Row) -> None:
    """Make the entry one of the pair's transitions, with a chance in proportion to its count."""
    at, seen = pair[_CHAIN], new_row(pair[0], _TRANSITION_WORDS)
    get_row(model, convert(at, like), seen)
    left = where(wanted, draw(dice, wanted, at) * pair[_TRIES], -1.0)
    while any_lane(left >= seen[_COUNT]):
        onward = left >= seen[_COUNT]
        left, at = where(onward, left - seen[_COUNT], left), where(onward, seen[_LINK], at)
        get_row(model, convert(at, like), seen)
    for word in range(_CELL):
        entry[word] = where(wanted, seen[word], entry[word])


@inline
def _any_action(source: Ints, share: Reals, table: Table, q: Row) -> Ints:
    """The cell of a legal action in `source`, tried or not."""
    if not is_masked(q):
        return source * len(q) + convert(share * len(q), source)
    get_row(table, source, q)
    return source * len(q) + nth_legal(q, share * count_legal(q), source)


@inline
def _recall(cell: Ints, source: Ints, memory: Memory, gamma: Reals, pair: Row, entry: Row) -> None:
    """Read a pair's record and its latest step. One that was never tried is imagined to stay, and to pay nothing."""
    get_row(memory.pairs, cell, pair)
    get_row(memory.tried, convert(pair[_ENTRY], cell), entry)
    untried = pair[_TRIES] == 0.0
    entry[_REWARD], entry[_DISCOUNT] = where(untried, 0.0, entry[_REWARD]), where(untried, gamma, entry[_DISCOUNT])
    entry[_AHEAD], entry[_CELL] = where(untried, convert(source, gamma), entry[_AHEAD]), convert(cell, gamma)


@learner(
    "dyna-q",
    "dyna-q+",
    appraise=greedy_value,
    allows_float32=True,
    ranks=Kept("observation"),
    visited=Kept("observation", _VISIT_WORDS),
    tried=Kept("pair", _ENTRY_WORDS),
    pairs=Kept("pair", _PAIR_WORDS),
    model=Kept("transition", _TRANSITION_WORDS),
    n_visited=Kept("life"),
)
def plan_and_decide(
    lesson: Lesson, transition: Ints, table: Table, dice: Row, q: Row, exploration: Reals, weights: Row,
    ranks: Table, visited: Table, tried: Table, pairs: Table, model: Table, n_visited: Row,
    planning_steps: Reals, staleness_bonus: Reals, gamma: Reals, samples_counts: Reals, plans_untried: Reals,
    first_tie: Reals,
) -> Reals:  # fmt: skip
    """A replay draws an observation, and then one of its actions. Plain Dyna-Q needs only the two lists for that."""
    here, memory, by_counts = lesson.observation, Memory(ranks, visited, tried, pairs, model), samples_counts > 0.0
    _remember(lesson, len(q), transition, memory, n_visited, by_counts)
    visit, entry, pair = new_row(gamma, _VISIT_WORDS), new_row(gamma, _ENTRY_WORDS), new_row(gamma, _PAIR_WORDS)
    is_plain, done = not any_lane(by_counts | (plans_untried > 0.0) | (staleness_bonus > 0.0)), 0
    while any_lane(planning_steps > done):
        planning = planning_steps > done
        rank, share = convert(draw(dice, planning, gamma) * n_visited[0], here), draw(dice, planning, gamma)
        get_row(visited, rank, visit)
        get_row(tried, rank * len(q) + convert(share * visit[_N_TRIED], here), entry)
        if not is_plain:
            source = convert(visit[_OBSERVATION], here)
            cell = where(plans_untried > 0.0, _any_action(source, share, table, q), convert(entry[_CELL], here))
            _recall(cell, source, memory, gamma, pair, entry)
            if any_lane(by_counts):
                _draw_by_counts(pair, model, dice, planning & by_counts & (pair[_TRIES] > 0.0), here, entry)
            entry[_REWARD] = entry[_REWARD] + staleness_bonus * sqrt(lesson.number - pair[_LAST_TRIED])
        get_row(table, convert(entry[_AHEAD], here), q)
        old = get(table, convert(entry[_CELL], here))
        new = td_update(old, lesson.alpha, td_error(old, entry[_REWARD], entry[_DISCOUNT], greatest(q)))
        put(table, convert(entry[_CELL], here), where(planning, new, old))
        done += 1

    get_row(table, lesson.next, q)
    prefer_first(q, first_tie > 0.0)
    return epsilon_greedy(q, exploration, weights)
