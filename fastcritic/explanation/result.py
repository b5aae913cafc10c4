"""What `explain` found of one critic, as text, tables and files."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastcritic._support import formatting
from fastcritic._support.results import Block, Content, Saved, data_frame
from fastcritic.agents import Agent
from fastcritic.critics import RULES, Critic
from fastcritic.domains import SCORE_NAMES, Loaded, critic_rewards
from fastcritic.domains.finite.solvers import discounted_values
from fastcritic.explanation import wording
from fastcritic.explanation.alignment import Alignment
from fastcritic.explanation.chains import MAX_GAMMA
from fastcritic.explanation.distances import Distance
from fastcritic.explanation.exploits import Exploit
from fastcritic.explanation.farming import LearnerRun
from fastcritic.explanation.loops import RewardLoop
from fastcritic.explanation.robustness import RobustnessTrial

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_LISTED_WEIGHTS = 20


@dataclass(eq=False, repr=False)
class Explanation(Saved):
    """What `explain` found of one critic.

    Attributes:
        domain: The domain that it was explained in.
        critic: The critic.
        agent: Its learner.
        loops: The worst reward loop of its optimal policy, in each environment that has one.
        searched: How many environments, from the first, were searched for loops.
        trials: The critic against plain fitness under each setting, starting with its own.
        runs: The trials in which learners were watched for farming, starting with its own learner's two.
        alignment: How well it stands for fitness. None if the domain is too large to solve.
        distance: Its distance from fitness.
        settings: Those of the call to `explain`, as settings.json holds them.
        exploit: In a simulator, how its learners gain reward by giving up fitness, if they do.
    """

    domain: Loaded
    critic: Critic
    agent: Agent
    loops: list[RewardLoop]
    searched: int
    trials: list[RobustnessTrial]
    runs: list[LearnerRun]
    alignment: Alignment | None
    distance: Distance
    settings: dict[str, Any]
    exploit: Exploit | None = None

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

    def _farming_rows(self) -> list[dict[str, Any]]:
        return [
            {"setting": trial.setting, "steps": trial.steps, "farmed": run.farms, "share_of_life": farming.share}
            | {"lifetimes_farming": farming.lifetimes, "lifetimes": run.behaviour.examined}
            | {"rule": farming.loop and farming.loop.rule, "share_stalled": run.behaviour.stalling.share}
            | {"score": trial.critic.mean, "lost_to_naive": 0.0 - trial.gain.mean}
            | {"lost_to_ceiling": math.nan if run.ceiling is None else run.ceiling - trial.critic.mean}
            for run in self.runs
            for trial, farming in [(run.trial, run.behaviour.farming)]
        ]

    def farming(self) -> "pd.DataFrame":
        """What learners did: the critic's own at the lifetime and at ten times it, and the others at the lifetime.

        Returns:
            One row a run: the share of life in paid loops, the rule that pays, and how far the score falls short of
            plain fitness's and of the ceiling.
        """
        return data_frame(self._farming_rows())

    def cycle(self, loop: RewardLoop) -> list[dict[str, Any]]:
        """The likeliest way round a loop.

        Args:
            loop: One of `loops`, or `learner_loop`.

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
    def environment(self) -> int:
        """The index of the environment that is drawn."""
        loop = self.learner_loop or next(iter(self.loops), None)
        asked = self.settings["arguments"]["environment"]
        return asked if asked is not None else loop.environment if loop else 0

    @property
    def optimal_q(self) -> NDArray[np.float64]:
        """The optimal action values of the critic's reward, by (state, action), in the environment that is drawn."""
        features, rewards = critic_rewards(self.domain, self.critic)
        mdp, kinds = self.domain.environments[self.environment], features.kinds[self.environment]
        q = discounted_values(mdp, min(self.agent.gamma, MAX_GAMMA), rewards[kinds]).actions
        return np.where(mdp.legal_actions, q, -np.inf)

    @property
    def inferred(self) -> dict[str, str]:
        """The settings that the domain's source left out, and the values that were chosen for them."""
        return self.domain.inferences([self.agent])

    @property
    def farmed_run(self) -> LearnerRun | None:
        """The first run in which the critic's own learner farms, or None if it does not."""
        return next((run for run in self.runs if run.change != "learner" and run.farms), None)

    @property
    def learner_loop(self) -> RewardLoop | None:
        """The loop that the critic's own learner farms, or None if it does not."""
        return run.behaviour.farming.loop if (run := self.farmed_run) else None

    @property
    def farmed(self) -> bool | None:
        """Whether the critic's learner or its optimal policy farms. None if there was no time to make sure."""
        found = bool(self.loops or self.farmed_run or self.exploit)
        return found if found or self.searched == len(self.domain.environments) else None

    @property
    def warning(self) -> str | None:
        """What the critic's learner or its optimal policy farms, in words. None if neither does."""
        return "\n\n".join(wording.farming_warnings(self)) or None

    def _loop_data(self, loop: RewardLoop | None) -> dict[str, Any] | None:
        return loop._asdict() | {"cycle": self.cycle(loop)} if loop else None

    def _alignment_data(self) -> dict[str, Any] | None:
        if not self.alignment:
            return None
        if not (wrong := self.alignment.misranking):
            return self.alignment._asdict()
        sides = {"preferred": wrong.preferred._asdict(), "fitter": wrong.fitter._asdict()}
        return self.alignment._asdict() | {"misranking": wrong._asdict() | sides}

    def to_data(self) -> dict[str, Any]:
        """The explanation as plain data, as explanation.json holds it.

        Returns:
            The verdicts, weights, loops, alignment and distances from fitness, and the rows of `farming` and
            `robustness`.
        """
        runs = zip(self._farming_rows(), self.runs, strict=True)
        return {
            "domain": self.domain.name,
            "objective": self.domain.objective,
            "inferred": self.inferred,
            "farmed": self.farmed,
            "verdict": self.trials[0].verdict,
            "warning": self.warning,
            "features": self.critic.features,
            "weights": self.critic.weights,
            "signals": self.critic.signals,
            "environments_searched": self.searched,
            "loops": list(map(self._loop_data, self.loops)),
            "farming": [row | {"loop": self._loop_data(run.behaviour.farming.loop)} for row, run in runs],
            "exploit": self.exploit and self.exploit._asdict(),
            "alignment": self._alignment_data(),
            "to_fitness": self.distance._asdict(),
            "robustness": self._trial_rows(),
        }

    def plot(self) -> "Figure":
        """Draw the weights, the gains and, where there is a map, the rewards, policies, visits and loops.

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
            **({"farming.csv": self.farming()} if self.runs else {}),
            "explanation.json": self.to_data(),
            "explanation.png": lambda path: plot.save(plot.explanation(self, plot.blank()), path),
        }

    def _blocks(self) -> Iterator[Block]:
        weights = [(self.domain.feature_label(name), weight) for name, weight in self.critic.weights.items()]
        are_rules, count = self.critic.features == RULES, len(weights)
        noun, features = ("rule", "") if are_rules else ("weight", f" on the {self.critic.features} features")
        heading = f"{self.domain.name}: {count:,} {noun}{'' if count == 1 else 's'}{features}"
        if len(weights) > _LISTED_WEIGHTS:
            heading += f"; the {_LISTED_WEIGHTS // 2} highest and lowest"
            weights.sort(key=lambda pair: -pair[1])
            del weights[_LISTED_WEIGHTS // 2 : -_LISTED_WEIGHTS // 2]
        weights += self.critic.signal_rows.items()
        yield heading
        yield [{"rule" if are_rules else "feature": name, "weight": f"{weight:.4g}"} for name, weight in weights]
        yield from map(wording.paragraph, wording.farming_warnings(self))
        yield wording.paragraph(" ".join(wording.farming_notes(self)))
        yield self._shown_farming()
        yield wording.paragraph(" ".join(wording.alignment_text(self)))
        yield self.shown_misranking()
        yield from self._robustness_blocks()
        yield formatting.inferences(self.inferred)

    def _shown_farming(self) -> Block:
        if not any(run.behaviour.farming.share for run in self.runs):
            return ""
        return [
            {
                "setting": row["setting"],
                "life in paid loops": f"{row['share_of_life']:.0%}",
                "lifetimes that farm": f"{row['lifetimes_farming']} of {row['lifetimes']}",
                SCORE_NAMES[self.domain.objective]: formatting.number(row["score"], size),
                "lost to naive": formatting.number(row["lost_to_naive"], size),
                "lost to the ceiling": formatting.number(row["lost_to_ceiling"], size),
            }
            for row in self._farming_rows()
            for size in [self.runs[0].ceiling or self.trials[0].naive.mean]
        ]

    def shown_misranking(self) -> Block:
        """The two behaviours that the reward ranks wrongly.

        Returns:
            The rows of a table, as text. There are none if it ranks all rightly.
        """
        wrong = self.alignment and self.alignment.misranking
        return [
            {"behaviour": each.behaviour}
            | {"discounted reward": f"{each.reward:z.4g}", "discounted fitness": f"{each.fitness:z.4g}"}
            for each in ((wrong.preferred, wrong.fitter) if wrong else ())
        ]

    def _robustness_blocks(self) -> Iterator[Block]:
        tuned, score = self.trials[0], SCORE_NAMES[self.domain.objective]
        size = float(np.nan_to_num([abs(tuned.critic.mean), abs(tuned.naive.mean)]).max()) or 1.0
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
