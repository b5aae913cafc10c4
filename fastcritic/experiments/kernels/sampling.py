"""One lifetime's steps through an environment, drawn from the engine's alias columns."""

from typing import NamedTuple

from fastcritic.experiments.kernels.draws import draw_weighted, draw_word
from fastcritic.kernels.compiler import inline, kernel
from fastcritic.kernels.layout import REDRAW
from fastcritic.kernels.one_lane import scalar, word
from fastcritic.kernels.outcomes import draw_outcome, follow_detours
from fastcritic.kernels.simd.types import Array


class Sampler(NamedTuple):
    """An environment's alias tables. Outcomes are numbered as the environment numbers them, and the start states
    follow as the outcomes of one more state."""

    columns: Array
    detours: bool
    outcome_of_slot: Array
    address: Array  # by state
    next_state: Array  # by outcome
    fitness: Array
    ends: Array  # whether the outcome ends an episode


@inline
def sample_outcome(sampler: Sampler, state: int, action: int, stream: Array) -> int:
    """The index of a random outcome of an action."""
    address, chosen = word(sampler.address[state]), word(action)
    bits = word(draw_word(stream))
    if sampler.detours:
        address, chosen = follow_detours(sampler.columns, word(0), address, chosen, bits)
    drawn = draw_outcome(sampler.columns, word(0), address, chosen, bits)
    while scalar(drawn.address) == REDRAW:
        drawn = draw_outcome(sampler.columns, word(0), drawn.row, word(0), word(draw_word(stream)))
    return sampler.outcome_of_slot[scalar(drawn.slot)]


@inline
def draw_start(sampler: Sampler, stream: Array) -> int:
    """A random start state."""
    return sampler.next_state[sample_outcome(sampler, len(sampler.address) - 1, 0, stream)]


@kernel
def demonstrate(sampler: Sampler, policy: Array, count: int, taken: Array, stream: Array) -> None:
    """Add `count` episodes to `taken`, which like the policy is (time, state, action)."""
    for _ in range(count):
        state = draw_start(sampler, stream)
        for time in range(len(policy)):
            action = draw_weighted(stream, policy[time, state], policy.shape[2], 1.0)
            taken[time, state, action] += 1
            outcome = sample_outcome(sampler, state, action, stream)
            if sampler.ends[outcome]:
                break
            state = sampler.next_state[outcome]
