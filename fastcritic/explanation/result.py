"""What `explain` found, as text, tables and files."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastcritic._support import formatting
from fastcritic._support.results import Block, Content, Saved, data_frame
from fastcritic.agents import Agent
from fastcritic.critics import Critic
from fastcritic.domains import SCORE_NAMES, FiniteDomain, critic_rewards
from fastcritic.domains.finite.solvers import discounted_values
from fastcritic.evaluation.report import Result
from fastcritic.explanation.loops import MAX_GAMMA, RewardLoop
from fastcritic.explanation.robustness import RobustnessTrial

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_LISTED_WEIGHTS, _LISTED_STEPS = 20, 12


@dataclass(eq=False, repr=False)
class Explanation(Saved):
    """What `explain` found of one critic.

    Attributes:
        domain: The domain that it was explained in.
        critic: The critic.
        agent: Its learner.
        loops: The worst reward loop of each environment that has one.
        searched: How many environments, from the first, were searched for loops.
        trials: The critic against plain fitness under each setting, starting with its own.
        environment: The index of the environment that is drawn.
        mapped: The lifetimes whose visits and final Q are drawn. None if the domain has no map.
        settings: Those of the call to `explain`, as settings.json holds them.
    """

    domain: FiniteDomain
    critic: Critic
    agent: Agent
    loops: list[RewardLoop]
    searched: int
    trials: list[RobustnessTrial]
    environment: int
    mapped: Result | None
    settings: dict[str, Any]

    def weights(self) -> "pd.DataFrame":
        """The critic's weights.

        Returns:
            One row for each feature and each signal, with its weight.
        """
        return data_frame((self.critic.weights | self.critic.signal_rows).items(), ["feature", "weight"])

    def _trial_rows(self) -> list[dict[str, Any]]:
        return [
            {"setting": trial.setting, "steps": trial.steps, "critic": trial.critic.mean, "naive": trial.naive.mean}
            | {"gain": trial.gain.mean, "ci_low": trial.gain.ci_low, "ci_high": trial.gain.ci_high}
            | {"verdict": trial.verdict, "learner": str(trial.agent), "lifetimes": trial.lifetimes}
            for trial in self.trials
        ]

    def robustness(self) -> "pd.DataFrame":
        """The critic's gain over plain fitness under other learners and lifetimes.

        Returns:
            One row a setting: the critic's score, plain fitness's, and the paired gain with its 95% interval.
        """
        return data_frame(self._trial_rows())

    def cycle(self, loop: RewardLoop) -> list[dict[str, Any]]:
        """The likeliest way round a loop.

        Args:
            loop: One of `loops`.

        Returns:
            For each step, the names of its `state` and `action`, and whether the episode then `restarts`.
        """
        mdp = self.domain.environments[loop.environment]
        states, actions = np.divmod(mdp.row[loop.cycle], mdp.n_actions)
        return [
            {"state": self.domain.label(state), "action": self.domain.actions[action], "restarts": bool(ends)}
            for state, action, ends in zip(states.tolist(), actions, mdp.ends_episode[loop.cycle], strict=True)
        ]

    @property
    def optimal_q(self) -> NDArray[np.float64]:
        """The optimal action values of the critic's reward, by (state, action), in the environment that is drawn."""
        features, rewards = critic_rewards(self.domain, self.critic)
        mdp, kinds = self.domain.environments[self.environment], features.kinds[self.environment]
        return discounted_values(mdp, min(self.agent.gamma, MAX_GAMMA), rewards[kinds]).actions

    @property
    def inferred(self) -> dict[str, str]:
        """The settings that the domain's source left out, and the values that were chosen for them."""
        return self.domain.inferences([self.agent])

    @property
    def farmed(self) -> bool | None:
        """Whether the critic's optimal policy farms a loop. None if one may lie where there was no time to search."""
        return bool(self.loops) if self.loops or self.searched == len(self.domain.environments) else None

    @property
    def shown_loop(self) -> RewardLoop | None:
        """The loop of the environment that is drawn, if it has one."""
        return next((loop for loop in self.loops if loop.environment == self.environment), None)

    @property
    def warning(self) -> str | None:
        """A paragraph on a loop that the critic's optimal policy would farm, or None if none was found."""
        if not self.loops:
            return None
        loop = self.shown_loop or self.loops[0]
        cycle = self.cycle(loop)
        steps = [f"{step['state']} ({step['action']}{', episode ends' if step['restarts'] else ''})" for step in cycle]
        if len(steps) > _LISTED_STEPS:
            steps[_LISTED_STEPS:] = [f"{len(steps) - _LISTED_STEPS} more"]
        where = ". There"
        if len(self.domain.environments) > 1:
            where = f" in {len(self.loops)} of {self.searched} environments. In number {loop.environment}"
        return (
            f"Warning: the critic's optimal policy farms a reward loop and forgoes fitness{where} it earns a reward of "
            f"{loop.reward_rate:z.3g} and a fitness of {loop.fitness_rate:z.3g} a step, among {loop.n_states:,} "
            f"{'states' if loop.n_states > 1 else 'state'}. Its discounted fitness from them is "
            f"{formatting.number(loop.value, loop.best_value)}, where {formatting.number(loop.best_value)} is "
            "possible. A learner that lives long enough may end up there. "
            f"The likeliest cycle: {' -> '.join([*steps, cycle[0]['state']])}"
        )

    def to_data(self) -> dict[str, Any]:
        """The explanation as plain data, as explanation.json holds it.

        Returns:
            The weights, the loops with their cycles, and the rows of `robustness`.
        """
        return {
            "domain": self.domain.name,
            "objective": self.domain.objective,
            "inferred": self.inferred,
            "features": self.critic.features,
            "weights": self.critic.weights,
            "signals": self.critic.signals,
            "environments_searched": self.searched,
            "loops": [loop._asdict() | {"cycle": self.cycle(loop)} for loop in self.loops],
            "robustness": self._trial_rows(),
        }

    def plot(self) -> "Figure":
        """Draw the weights, the gains and, where there is a map, the rewards, policies, visits and loop.

        Returns:
            A new figure.
        """
        from fastcritic import plot

        return plot.explanation(self)

    def _files(self) -> dict[str, Content]:
        from fastcritic import plot

        return {
            "weights.csv": self.weights(),
            "robustness.csv": self.robustness(),
            "explanation.json": self.to_data(),
            "explanation.png": lambda path: plot.save(plot.explanation(self, plot.blank()), path),
        }

    def _blocks(self) -> Iterator[Block]:
        weights = list(self.critic.weights.items())
        heading = f"{self.domain.name}: {len(weights):,} weights on the {self.critic.features} features"
        if len(weights) > _LISTED_WEIGHTS:
            heading += f"; the {_LISTED_WEIGHTS // 2} highest and lowest"
            weights.sort(key=lambda pair: -pair[1])
            del weights[_LISTED_WEIGHTS // 2 : -_LISTED_WEIGHTS // 2]
        weights += self.critic.signal_rows.items()
        yield heading
        yield [{"feature": name, "weight": f"{weight:.4g}"} for name, weight in weights]
        yield textwrap.fill(self._loop_text(), 110)

        tuned, score = self.trials[0], SCORE_NAMES[self.domain.objective]
        size = abs(tuned.critic.mean) if abs(tuned.critic.mean) > 0 else 1.0
        lifetimes = f"{tuned.lifetimes:,} lifetimes of {self.domain.lifetime_text(tuned.steps)}"
        yield f"Mean {score} over {lifetimes} of {self.agent},\nand with one thing changed:"
        yield [
            {
                "setting": trial.setting,
                "critic": formatting.number(trial.critic.mean, size),
                "naive": formatting.number(trial.naive.mean, size),
                "gain, 95% interval": formatting.interval(trial.gain.ci_low, trial.gain.ci_high, size, "+"),
                "verdict": trial.verdict,
            }
            for trial in self.trials
        ]
        yield formatting.inferences(self.inferred)

    def _loop_text(self) -> str:
        if not self.searched:
            return "The domain is too large to search for reward loops."
        count = len(self.domain.environments)
        part = f" in the first {self.searched} of {count} environments" if self.searched < count else ""
        aside = " Its signals change as life goes on, so loops and maps leave them out." if self.critic.signals else ""
        return (self.warning or f"The critic's optimal policy farms no reward loop{part}.") + aside
