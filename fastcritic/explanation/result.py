"""What `explain` found, as text, tables and files."""

import html
import os
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastcritic._support import formatting
from fastcritic._support.files import claim_folder, saving, write_csv, write_json
from fastcritic.agents import Agent
from fastcritic.critics.critic import Critic
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.objectives import SCORE_NAMES
from fastcritic.evaluation.report import Result
from fastcritic.explanation.loops import Loop
from fastcritic.explanation.robustness import Trial

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_LISTED_WEIGHTS, _LISTED_STEPS = 20, 12


@dataclass(eq=False, repr=False)
class Explanation:
    domain: FiniteDomain
    critic: Critic
    agent: Agent
    loops: list[Loop]  # at most one for each environment
    searched: int  # environments, from the first, that were searched for loops
    trials: list[Trial]
    environment: int  # the one that is drawn
    lived: Result | None  # with visits and Q, where there is a map to draw them on
    settings: dict[str, Any]
    folder: Path | None = None

    def weights(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(
            list((self.critic.weights | self.critic.signal_rows).items()), columns=["feature", "weight"]
        )

    def _trial_rows(self) -> list[dict[str, Any]]:
        return [
            {"setting": trial.setting, "steps": trial.steps, "critic": trial.critic.mean, "naive": trial.naive.mean}
            | {"gain": trial.gain.mean, "ci_low": trial.gain.ci_low, "ci_high": trial.gain.ci_high}
            | {"verdict": trial.verdict, "learner": str(trial.agent), "lifetimes": trial.lifetimes}
            for trial in self.trials
        ]

    def robustness(self) -> "pd.DataFrame":
        """One row a setting: the critic's score, plain fitness's, and the paired gain with its 95% interval."""
        import pandas as pd

        return pd.DataFrame(self._trial_rows())

    def cycle(self, loop: Loop) -> list[dict[str, Any]]:
        """The steps of a loop's likeliest way round, by name."""
        mdp, steps = self.domain.environments[loop.environment], []
        for outcome in loop.cycle:
            state, action = divmod(int(mdp.row[outcome]), mdp.n_actions)
            restarts = bool(mdp.ends_episode[outcome])
            steps.append(
                {"state": str(self.domain.states[state]), "action": self.domain.actions[action], "restarts": restarts}
            )
        return steps

    @property
    def inferred(self) -> dict[str, str]:
        return self.domain.inferences([self.agent])

    @property
    def farmed(self) -> bool | None:
        """Whether the critic's optimal policy farms a loop. None if one may lie where there was no time to search."""
        return bool(self.loops) if self.loops or self.searched == len(self.domain.environments) else None

    @property
    def shown_loop(self) -> Loop | None:
        return next((loop for loop in self.loops if loop.environment == self.environment), None)

    @property
    def warning(self) -> str | None:
        """Of a loop that the critic's optimal policy would farm."""
        if not self.loops:
            return None
        loop, number = self.shown_loop or self.loops[0], formatting.number
        cycle = self.cycle(loop)
        steps = [f"{step['state']} ({step['action']}{', episode ends' * step['restarts']})" for step in cycle]
        listed = steps[:_LISTED_STEPS] + [f"{len(steps) - _LISTED_STEPS} more"] * (len(steps) > _LISTED_STEPS)
        several = len(self.domain.environments) > 1
        where = f" in {len(self.loops)} of {self.searched} environments. In number {loop.environment}"
        return (
            f"Warning: the critic's optimal policy farms a reward loop and forgoes fitness"
            f"{where if several else '. There'} it earns a reward of {loop.reward_rate:z.3g} and a fitness of "
            f"{loop.fitness_rate:z.3g} a step, among {loop.n_states:,} state{'s' * (loop.n_states > 1)}. "
            f"Its discounted fitness from them is {number(loop.value, loop.best_value)}, where "
            f"{number(loop.best_value)} is possible. A learner that lives long enough may end up there. "
            f"The likeliest cycle: {' -> '.join([*listed, cycle[0]['state']])}"
        )

    def _loop_text(self) -> str:
        count = len(self.domain.environments)
        if not self.searched:
            return "The domain is too large to search for reward loops."
        part = f" in the first {self.searched} of {count} environments" * (self.searched < count)
        aside = " Its signals change as life goes on, so loops and maps leave them out." * bool(self.critic.signals)
        return (self.warning or f"The critic's optimal policy farms no reward loop{part}.") + aside

    def to_data(self) -> dict[str, Any]:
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
        """The weights, the gains and, where there is a map, rewards, policies, visits and the loop."""
        from fastcritic.explanation.figure import draw

        return draw(self)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the tables, the figure and the settings. A folder that holds another run is refused."""
        from fastcritic import plot
        from fastcritic.explanation.figure import draw

        self.folder = claim_folder(folder, self.settings)
        with saving(self.folder) as path:
            write_csv(path / "weights.csv", self.weights())
            write_csv(path / "robustness.csv", self.robustness())
            write_json(path / "explanation.json", self.to_data())
            plot.save(draw(self, plot.blank()), path / "explanation.png")

    def _parts(self, as_html: bool) -> list[str]:
        def prose(text: str) -> str:
            return f"<p>{html.escape(text)}</p>" if as_html else textwrap.fill(text, 110)

        weights = list(self.critic.weights.items())
        heading = f"{self.domain.name}: {len(weights):,} weights on the {self.critic.features} features"
        if len(weights) > _LISTED_WEIGHTS:
            heading += f"; the {_LISTED_WEIGHTS // 2} highest and lowest"
            weights.sort(key=lambda pair: -pair[1])
            weights[_LISTED_WEIGHTS // 2 : -_LISTED_WEIGHTS // 2] = []
        weights += self.critic.signal_rows.items()
        score, size = SCORE_NAMES[self.domain.objective], abs(self.trials[0].critic.mean)
        size = size if size > 0 else 1.0
        trials = [
            {
                "setting": trial.setting,
                "critic": formatting.number(trial.critic.mean, size),
                "naive": formatting.number(trial.naive.mean, size),
                "gain, 95% interval": formatting.interval(trial.gain, size, "+"),
                "verdict": trial.verdict,
            }
            for trial in self.trials
        ]
        lifetimes = f"{self.trials[0].lifetimes:,} lifetimes of {self.domain.lifetime_text(self.trials[0].steps)}"
        return [
            prose(heading),
            formatting.table([{"feature": name, "weight": f"{weight:.4g}"} for name, weight in weights], as_html),
            prose(self._loop_text()),
            prose(f"Mean {score} over {lifetimes} of {self.agent}, and with one thing changed:"),
            formatting.table(trials, as_html),
            *([prose(formatting.inferences(self.inferred))] if self.inferred else []),
        ]

    def __repr__(self) -> str:
        return "\n\n".join(self._parts(as_html=False))

    def _repr_html_(self) -> str:
        return "".join(self._parts(as_html=True))
