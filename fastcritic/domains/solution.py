"""Solving a whole domain exactly."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fastcritic._support import formatting
from fastcritic._support.results import Block, Content, Saved, data_frame
from fastcritic._support.validation import Settings, Steps
from fastcritic.domains.domain import run_settings
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.finite.mdp import MDP
from fastcritic.domains.finite.solvers import discounted_values
from fastcritic.domains.finite.solvers.discounted import followed, greedy_policy, one_hot
from fastcritic.domains.finite.solvers.undiscounted import backward_induction, undiscounted, value_of
from fastcritic.domains.loading import DomainLike, load_domain
from fastcritic.domains.objectives import EPISODE_RETURN, SCORE_NAMES, TOTAL
from fastcritic.kernels.bellman import Model

if TYPE_CHECKING:
    import pandas as pd


_PATIENCE = 25  # with the ceiling, in units of `QUICK`: some seconds


class _SolveRequest(Settings):
    gamma: float = Field(ge=0, le=1)
    horizon: Annotated[Steps, Field(le=10**7)] | None
    steps: Steps
    ceiling: bool


def _one_episode(mdp: MDP, policy: NDArray[np.float64]) -> Model:
    """The model of following a policy, in which a jump ends the sum too."""
    model = followed(mdp, policy)
    return model._replace(successor=np.where(model.successor == mdp.n_states, mdp.n_states + 1, model.successor))


def _length_of(episode: Model) -> float:
    return value_of(episode._replace(payoff=np.ones_like(episode.payoff)), 1.0, None)


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Saved):
    """The optimal values of fitness, and an optimal policy. With a horizon, they are those of the first step.

    Attributes:
        domain: The domain that was solved.
        gamma: The discount.
        horizon: The number of steps that count, or None for all until a terminal one.
        steps: The length of the lifetime that `ceiling` is for.
        q: The optimal action values, of shape (environment, state, action). An illegal action's is -inf.
        policy_by_step: The number of an optimal action, of shape (environment, step, state). Without a horizon, it has
            one step, which stands for all.
        ceiling: The best mean score of a lifetime, by the domain's objective. None where that would be slow to find.
        settings: What repeats the run, as settings.json holds it.
    """

    domain: FiniteDomain
    gamma: float
    horizon: int | None
    steps: int
    q: NDArray[np.float64]
    policy_by_step: NDArray[Any]
    ceiling: float | None
    settings: dict[str, Any]

    @property
    def values(self) -> NDArray[np.float64]:
        """The optimal state values, of shape (environment, state)."""
        return self.q.max(axis=2)

    @property
    def policy(self) -> NDArray[np.int64]:
        """The number of an optimal action, of shape (environment, state)."""
        return self.policy_by_step[:, 0].astype(np.int64)

    @property
    def start_value(self) -> float:
        """The mean optimal value over start states and environments."""
        starts = np.array([mdp.start for mdp in self.domain.environments])
        return float(self.domain.shares @ (starts * np.where(starts > 0, self.values, 0.0)).sum(axis=1))

    @cached_property
    def random_value(self) -> float:
        """The same for a policy that picks among the legal actions at random."""
        models = (followed(mdp, greedy_policy(mdp.legal_actions)) for mdp in self.domain.environments)
        return float(self.domain.shares @ [value_of(model, self.gamma, self.horizon) for model in models])

    @cached_property
    def random_return(self) -> float | None:
        """Under the objective episode-return, that policy's mean return. None where episodes may outlast a lifetime."""
        if self.domain.objective != EPISODE_RETURN:
            return None
        returns = []
        for mdp in self.domain.environments:
            model = _one_episode(mdp, greedy_policy(mdp.legal_actions))
            if (mdp.time_limit or np.inf) > min(self.steps, 10_000) and not _length_of(model) < min(
                mdp.time_limit or self.steps, self.steps
            ) / 100:
                return None
            returns.append(value_of(model, 1.0, mdp.time_limit if (mdp.time_limit or np.inf) <= 10_000 else None))
        return float(self.domain.shares @ returns)

    @cached_property
    def episode_length(self) -> float | None:
        """The mean number of steps until `policy` ends an episode, with no time limit. None if it may never."""
        if self.horizon or not all(mdp.ends_episode.any() for mdp in self.domain.environments):
            return None
        pairs = zip(self.domain.environments, self.policy, strict=True)
        lengths = [_length_of(_one_episode(mdp, one_hot(policy, mdp.n_actions))) for mdp, policy in pairs]
        return float(self.domain.shares @ lengths) if np.isfinite(lengths).all() else None

    @property
    def inferred(self) -> dict[str, str]:
        """What was assumed where the domain's source said nothing."""
        return {name: text for name, text in self.domain.inferred.items() if name != "tau"}

    def to_data(self) -> dict[str, Any]:
        """The summary that `fastcritic solve --json` prints.

        Returns:
            The start value, the ceiling and the settings, as plain data.
        """
        return {
            "domain": self.domain.name,
            "objective": self.domain.objective,
            "start_value": self.start_value,
            "random_value": self.random_value,
            "random_return": self.random_return,
            "episode_length": self.episode_length,
            "ceiling": self.ceiling,
            "ceiling_name": self.domain.ceiling_name,
            "gamma": self.gamma,
            "horizon": self.horizon,
            "steps": self.steps,
            "inferred": self.inferred,
        }

    def table(self) -> "pd.DataFrame":
        """The values and the policy as a table.

        Returns:
            The environment, state, value, an optimal action and then the state's variables, with a row for each state
            that can be reached.
        """
        environment, state = np.nonzero([mdp.reachable for mdp in self.domain.environments])
        names = np.array([str(name) for name in self.domain.states], object)[state]
        values = self.values[environment, state]
        actions = np.array(self.domain.actions, object)[self.policy[environment, state]]
        columns = {"environment": environment, "state": names, "value": values, "action": actions}
        variables = {name: own[state] for name, own in self.domain.variables.items() if name not in columns}
        return data_frame(columns | variables)

    def _changes_of_policy(self) -> "pd.DataFrame":
        """For each state, its action at step 0 and at each step where that changes."""
        policy, reachable = self.policy_by_step, np.array([mdp.reachable for mdp in self.domain.environments])
        environment, step, state = np.nonzero(np.diff(policy, axis=1, prepend=-1).astype(bool) & reachable[:, None])
        names, actions = np.array(list(map(str, self.domain.states)), object), np.array(self.domain.actions, object)
        chosen = actions[policy[environment, step, state]]
        return data_frame({"environment": environment, "from_step": step, "state": names[state], "action": chosen})

    def _files(self) -> dict[str, Content]:
        by_step = {"policy.csv": self._changes_of_policy()} if self.horizon else {}
        return {"values.csv": self.table(), "solution.json": self.to_data(), **by_step}

    def _blocks(self) -> list[Block]:
        slow = "left out, as it would be slow to find; --ceiling waits for it"
        ceiling = slow if self.ceiling is None else formatting.number(self.ceiling)
        over = f" over {self.horizon:,} steps" if self.horizon else ""
        objective = self.domain.objective
        lifetime = f"a lifetime of {self.domain.lifetime_text(self.steps)}"
        scored = lifetime if objective == TOTAL else f"the {SCORE_NAMES[objective]}"
        lines = (
            self.domain.name,
            f"optimal start value at gamma {self.gamma:g}{over}: {self.start_value:.7g}",
            f"the same for a random policy: {self.random_value:.7g}",
            f"steps in an episode of the optimal policy: {self.episode_length:.7g}" if self.episode_length else "",
            f"{self.domain.ceiling_name} for {scored}: {ceiling}",
            "" if self.random_return is None else f"a random policy's return: {formatting.number(self.random_return)}",
            formatting.inferences(self.inferred),
        )
        return ["\n".join(filter(None, lines))]


def _solved(mdp: MDP, gamma: float, horizon: int | None) -> tuple[NDArray[np.float64], NDArray[Any]]:
    """The action values, and the policy by (step, state)."""
    if horizon:
        return backward_induction(mdp, gamma, horizon)
    if gamma == 1:
        q, policy = undiscounted(mdp)
        return q, policy[None]
    values = discounted_values(mdp, gamma)
    return np.where(mdp.legal_actions, values.actions, -np.inf), values.policy[None]


def solve(
    domain: DomainLike,
    *,
    gamma: float | None = None,
    horizon: int | None = None,
    steps: int | None = None,
    ceiling: bool = False,
    out: str | os.PathLike[str] | None = None,
) -> Solution:
    """Solve a finite domain exactly, as an agent that knew its environment could.

    Args:
        domain: A domain, or anything that `fastcritic.domain` takes.
        gamma: The discount. By default, that of the domain's learner, or with a horizon 1.
        horizon: Count only so many steps. By default, all until a terminal one, whatever the time limit.
        steps: The length of the lifetime for the ceiling. By default, the domain's.
        ceiling: Find the ceiling however long it takes. By default, it gets some seconds.
        out: A folder to save the result in.

    Returns:
        The optimal values, an optimal policy and the ceiling.
    """
    domain = load_domain(domain)
    gamma = gamma if gamma is not None else domain.agent.gamma if horizon is None else 1.0
    request = _SolveRequest(
        gamma=gamma, horizon=horizon, steps=domain.steps if steps is None else steps, ceiling=ceiling
    )
    q, policy = map(
        np.array, zip(*(_solved(mdp, request.gamma, request.horizon) for mdp in domain.environments), strict=True)
    )
    best = domain.ceiling(request.steps, 1e9 if ceiling else _PATIENCE)
    settings = run_settings("solve", domain, **request.model_dump())
    solution = Solution(domain, request.gamma, request.horizon, request.steps, q, policy, best, settings)
    if out is not None:
        solution.save(out)
    return solution
