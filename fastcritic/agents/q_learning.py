"""Q-learning (Watkins 1989): Q(s, a) += alpha (reward + gamma max_a' Q(s', a') - Q(s, a))."""

from typing import Any, Literal, Self

from pydantic import model_serializer, model_validator

from fastcritic.agents.base import Agent
from fastcritic.agents.schedules import Epsilon
from fastcritic.kernels.codegen.parts import LEARNERS, LearningRule, appraisal, learner
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.policy import epsilon_greedy, greatest, prefer_first
from fastcritic.kernels.simd.arithmetic import where
from fastcritic.kernels.simd.types import Ints, Reals, Row

_FIRST_TIE = "q-learning-first-tie"  # a rule of its own, so that random ties pay nothing for the choice


class QLearning(Agent):
    """Epsilon-greedy Q-learning.

    Attributes:
        epsilon: The chance of a uniform action, or a schedule.
        ties: Among equal best actions, take one at "random", or the "first", as `argmax` does.
    """

    name: str = "q-learning"
    epsilon: Epsilon = 0.1
    ties: Literal["random", "first"] = "random"

    @model_validator(mode="after")
    def _check_ties(self) -> Self:
        if self.first_tie and "first_tie" not in self.rule.decide.sources and self.name != "q-learning":
            raise ValueError(
                f"The rule of {self.name} does not take first_tie, so it cannot break ties by first action."
            )
        return self

    @model_serializer(mode="wrap")
    def _without_usual_ties(self, dump: Any) -> dict[str, Any]:
        """Stored results are keyed by a learner's data, which names `ties` only where it is "first"."""
        return {key: value for key, value in dump(self).items() if key != "ties" or self.first_tie}

    @property
    def first_tie(self) -> bool:
        """Whether ties go to the first action."""
        return self.ties == "first"

    @property
    def rule(self) -> LearningRule:
        return LEARNERS[_FIRST_TIE] if self.first_tie and self.name == "q-learning" else super().rule


@appraisal()
def greedy_value(q: Row, exploration: Reals) -> tuple[Reals, Reals]:
    """Bootstrap from the best action.

    Args:
        q: The next observation's row of Q.
        exploration: Any number.

    Returns:
        `exploration`, in place of a mass that nothing reads, and the greatest of `q`.
    """
    return exploration, greatest(q)


@inline
def _see_update(q: Row, updated: Ints, value: Reals) -> None:
    """If the step stayed in place, it set this row's entry `updated` to `value`."""
    for action in range(len(q)):
        q[action] = where(updated == action, value, q[action])


@learner("q-learning", appraise=greedy_value, allows_float32=True)
def choose_epsilon_greedy(q: Row, exploration: Reals, weights: Row, updated: Ints, value: Reals) -> Reals:
    """The choice sees the update."""
    _see_update(q, updated, value)
    return epsilon_greedy(q, exploration, weights)


@learner(_FIRST_TIE, appraise=greedy_value, allows_float32=True)
def choose_first_greedy(q: Row, exploration: Reals, weights: Row, updated: Ints, value: Reals) -> Reals:
    """The same, with ties going to the first action."""
    _see_update(q, updated, value)
    prefer_first(q, exploration >= 0.0)
    return epsilon_greedy(q, exploration, weights)
