"""Reading signals off steps that were taken elsewhere: a recorded trajectory, or a user's own training loop."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastcritic._support.errors import InputError
from fastcritic.critics import listed
from fastcritic.domains import DomainLike, distinct_rows, load_domain
from fastcritic.engine.buffers import BufferPlan, outcome_tables, places_of
from fastcritic.engine.call_graphs import plan_signals
from fastcritic.kernels.replay import RecordedSteps, replay_loop


class SignalMeter:
    """The signals of one lifetime, from steps that were taken elsewhere. `names` is the order that it gives them in.

    Args:
        domain: A domain, or anything that `fastcritic.domain` takes.
        signals: The signals' names, which may carry settings.
    """

    def __init__(self, domain: DomainLike, signals: str | Iterable[str]) -> None:
        self.domain = domain = load_domain(domain).with_held_out  # with any environments that are held out
        self.names = listed(signals)
        if not self.names:
            raise InputError("Name at least one signal to read.")
        plan, outcomes = plan_signals(domain, self.names), domain.outcomes
        numbers = [(plan.observations, *np.zeros(len(self.names)), *plan.settings)]
        tables = outcome_tables(domain, plan.graph, plan.selections, "float64")
        self._buffer_plan = BufferPlan(plan.graph, [domain], [tables], numbers, "float64")
        self._replay = replay_loop(plan.graph)
        self._pairs = places_of(domain, "observation") * len(domain.actions) + outcomes.action
        triple = outcomes.state, outcomes.action, outcomes.next_state
        self._entries, _ = distinct_rows(*triple)
        self._codes = self._code(*(column[self._entries] for column in triple))
        self.reset()

    def reset(self) -> None:
        """Begin a new lifetime. The end of an episode is not one."""
        self._buffers, self.steps = self._buffer_plan.buffers(np.zeros(1, np.int64), 1), 0

    def _code(self, state: Any, action: Any, next_state: Any) -> NDArray[np.int64]:
        n_states, n_actions = len(self.domain.states), len(self.domain.actions)
        known = (state >= 0) & (state < n_states) & (action >= 0) & (action < n_actions) & (next_state >= -1)
        code = (state * n_actions + action) * (n_states + 1) + next_state + 1
        return np.where(known & (next_state < n_states), code, -1)

    def read(
        self,
        state: ArrayLike,
        action: ArrayLike,
        next_state: ArrayLike,
        fitness: ArrayLike,
        terminated: ArrayLike = False,
    ) -> NDArray[np.float64]:
        """Take in the next steps of the lifetime, or one. The arguments are the columns of `Report.trajectory`.

        Args:
            state: Each step's state, by its number.
            action: Its action, by its number.
            next_state: Where it led, or -1 for a jump to a start state.
            fitness: What it paid.
            terminated: Whether it was terminal.

        Returns:
            An array (step, signal), in float64.
        """
        columns = np.broadcast_arrays(*map(np.ravel, (state, action, next_state, fitness, terminated)))
        if any(column.dtype.kind not in "iu" for column in columns[:3]):
            raise InputError("States and actions should be given by their numbers.")
        codes = self._code(*(column.astype(np.int64) for column in columns[:3]))
        found = np.minimum(np.searchsorted(self._codes, codes), len(self._codes) - 1)
        if (wrong := self._codes[found] != codes).any():
            source, move, target = (column[wrong.argmax()] for column in columns[:3])
            raise InputError(f"In {self.domain.name}, action {move} never leads from state {source} to {target}.")
        values, entries = np.empty((len(codes), len(self.names))), self._entries[found]
        slot, pair, move, ended = np.array([entries, self._pairs[entries], columns[1], columns[4]], np.uint32)
        steps = RecordedSteps(slot, pair, move, columns[3].astype(float), ended)
        self._replay(self._buffers, steps, self.steps, values)
        self.steps += len(codes)
        return values
