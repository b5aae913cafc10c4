"""From demonstrations to a critic."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from fastcritic._support import formatting
from fastcritic._support.errors import InputError
from fastcritic._support.files import claimed
from fastcritic._support.results import Block, Content, Saved
from fastcritic._support.validation import Chance, Settings, Steps
from fastcritic.critics import Critic
from fastcritic.domains import DomainLike, FiniteDomain, load_domain, run_settings
from fastcritic.domains.loaders.files import Separator
from fastcritic.inverse.critic import critic_for
from fastcritic.inverse.demonstrations import DemonstratedSteps, Demonstrations, read_demonstrations
from fastcritic.inverse.fitting import Fit, Horizon, Match, MaxEntObjective, Prior, fit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FARTHEST = 300  # steps that a demonstrator with no deadline looks ahead, by default
_SHOWN_WEIGHTS = 6


class _FitSettings(Settings):
    deadline: bool
    horizon: Horizon | None
    gamma: Chance | None
    match: Match
    prior: Prior
    iterations: Steps
    primed: bool
    separator: Separator | None


@dataclass(frozen=True, eq=False, repr=False)
class Inferred(Saved):
    """A critic that was inferred from demonstrations.

    Attributes:
        domain: Where the demonstrations took place.
        critic: The critic, ready for `evaluate` and `optimize`.
        fit: The fitted weights, before any step cost, and how the fit ended.
        policies: For each environment with demonstrations, the chance of each (state, action) at the first step.
        shown: For each such environment, how often each (state, action) was demonstrated.
        settings: What a results folder records of the run.
    """

    domain: FiniteDomain
    critic: Critic
    fit: Fit
    policies: dict[int, NDArray[np.float64]]
    shown: dict[int, NDArray[np.int64]]
    settings: dict[str, Any]

    def table(self) -> pd.DataFrame:
        """Compare the demonstrations with the fitted policy.

        Returns:
            One row for each action in each state that was demonstrated: its count, and its chance under the critic.
        """
        parts = []
        for environment, counts in self.shown.items():
            state, action = np.nonzero(counts + counts.sum(axis=1, keepdims=True))
            columns = {
                "environment": environment,
                "state": [self.domain.label(each) for each in state.tolist()],
                "action": np.array(self.domain.actions)[action],
                "shown": counts[state, action],
                "share": counts[state, action] / counts.sum(axis=1)[state],
                "chance": self.policies[environment][state, action],
            }
            parts.append(pd.DataFrame(columns))
        return pd.concat(parts, ignore_index=True)

    def plot(self, figure: "Figure | None" = None) -> "Figure":
        """Draw the critic's choices against those shown and, on a map, the visits and the reward.

        Args:
            figure: An empty one to draw on. By default, a new one of pyplot's.

        Returns:
            The figure.
        """
        from fastcritic.plot import maps, style

        n_panels = 3 if self.domain.grid else 1
        figure = style.sized(figure, 4.5 * n_panels + 0.4, 3.5)
        choices, *mapped = map(style.styled, figure.subplots(1, n_panels, squeeze=False).flat)
        table = self.table()
        visits = table.groupby(["environment", "state"])["shown"].transform("sum")
        choices.scatter(table["share"], table["chance"], 2 + 60 * visits / visits.max(), alpha=0.4, linewidths=0)
        choices.axline((0, 0), (1, 1), color="black", linewidth=0.6)
        choices.set(xlabel="an action's share of its state's steps", ylabel="its chance under the critic")
        choices.set_aspect("equal")
        if mapped:
            environment, counts = next(iter(self.shown.items()))
            maps.visit_map(self.domain, counts.sum(axis=1), mapped[0], environment=environment).set_title("shown")
            maps.reward_map(self.domain, self.critic, mapped[1], environment=environment).set_title("inferred")
        return figure

    def _files(self) -> Mapping[str, Content]:
        from fastcritic import plot

        draw = partial(plot.save, self.plot(plot.blank()))
        return {"critic.json": self.critic.save, "choices.csv": self.table(), "inferred.png": draw}

    def _blocks(self) -> Iterable[Block]:
        steps = sum(int(counts.sum()) for counts in self.shown.values())
        ending = "converged" if self.fit.converged else "stopped short of convergence"
        yield f"{self.domain.name}: {steps:,} steps shown; {ending} after {self.fit.iterations:,} iterations"
        if self.settings["arguments"]["match"] == "choices":
            choices = {index: self.domain.environments[index].legal_actions.sum(axis=1) for index in self.shown}
            surprise = sum(counts.sum(axis=1) @ np.log(choices[index]) for index, counts in self.shown.items())
            chance, uniform = math.exp(self.fit.objective), math.exp(-surprise / steps)
            yield f"A shown action has a chance of {chance:.3f} (geometric mean), against {uniform:.3f} at random."
        weights = self.critic.weights
        ranked = sorted(weights, key=lambda name: -weights[name])
        extremes = dict.fromkeys(ranked[:_SHOWN_WEIGHTS] + ranked[-_SHOWN_WEIGHTS:])
        heading = "feature" if len(extremes) == len(ranked) else f"the highest and lowest of {len(ranked):,} features"
        largest = max(map(abs, weights.values()))
        yield [{heading: name, "weight": formatting.number(weights[name], largest)} for name in extremes]


def infer(
    domain: DomainLike,
    demonstrations: Demonstrations,
    *,
    features: str | None = None,
    deadline: bool = False,
    horizon: int | None = None,
    gamma: float | None = None,
    match: Match = "choices",
    prior: float = 10.0,
    iterations: int = 1_000,
    primed: bool = True,
    separator: str | None = None,
    out: str | os.PathLike[str] | None = None,
) -> Inferred:
    """The critic under which a soft-optimal agent would act most like the demonstrations (Ziebart 2010).

    Args:
        domain: Where the demonstrations took place: a domain, or anything that `fastcritic.domain` takes.
        demonstrations: A table or a file (.csv, .tsv, .xlsx, .parquet) with the columns state and action, and where
            needed demonstration, next_state and environment. Or a list of demonstrations, each a table or a list of
            (state, action). States and actions go by name or by number.
        features: The feature set to put weights on. By default, the domain's.
        deadline: Whether each demonstration is one episode that had to end within `horizon` steps. If not, the
            demonstrator is taken to look `horizon` steps ahead from wherever it is.
        horizon: With a deadline, by default the longest demonstration. Without, 5 / (1 - gamma), and at most 300.
        gamma: With a deadline, by default 1. Without, that of the domain's learner.
        match: "choices" maximises their likelihood. "features" matches feature counts, and needs a deadline.
        prior: The standard deviation of a normal prior on each weight, which keeps the weights finite.
        iterations: The most iterations of L-BFGS.
        primed: Whether the critic starts a learner's Q at each state's best value. Demonstrations fix a reward only
            up to shaping, and a learner that starts at 0 may settle for the first loop that happens to pay.
        separator: The character between the columns of a text file. By default, any of , ; | or a tab.
        out: A folder for critic.json, a table, a figure and the settings.

    Returns:
        The critic, with the fit and the policy behind it.
    """
    domain = load_domain(domain)
    model: dict[str, Any] = {"deadline": deadline, "horizon": horizon, "gamma": gamma, "match": match, "prior": prior}
    request = _FitSettings(**model, iterations=iterations, primed=primed, separator=separator)
    name = domain.feature_set_name(features)
    steps = read_demonstrations(domain, demonstrations, request.separator)
    default_gamma = 1.0 if request.deadline else float(domain.agent.gamma)
    gamma = default_gamma if request.gamma is None else request.gamma
    horizon = _horizon(request, gamma, steps)
    arguments = request.model_dump(exclude={"separator"}) | {"horizon": horizon, "gamma": gamma, "features": name}
    settings = run_settings("infer", domain, **arguments, demonstrations_fingerprint=steps.fingerprint())

    objectives, counts = {}, {}
    feature_set = domain.features(name)
    with claimed(out, settings) as folder:
        for index in np.unique(steps.environment).tolist():
            mdp = domain.environments[index]
            taken = steps.counts(mdp, index, by_time=request.deadline)
            objectives[index] = MaxEntObjective(mdp, feature_set, index, taken, horizon, gamma, request.match)
            counts[index] = taken.sum(axis=0).astype(np.int64).reshape(mdp.n_states, mdp.n_actions)
        # On such short vectors BLAS's threads only spin, and could change the last bits.
        with threadpool_limits(1, "blas"):
            found = fit(list(objectives.values()), feature_set.names, request.prior, request.iterations)

    policies = {index: each.solve(found.weights).policy[0].copy() for index, each in objectives.items()}
    critic = critic_for(domain, name, found.weights, counts, policies, request.primed)
    inferred = Inferred(domain, critic, found, policies, counts, settings)
    if folder:
        inferred.save(folder)
    return inferred


def _horizon(request: _FitSettings, gamma: float, shown: DemonstratedSteps) -> int:
    """How many steps the demonstrator plans ahead. Settings that do not fit the demonstrations are refused."""
    if not request.deadline:
        if request.match == "features":
            raise InputError("Feature counts can be matched only over whole episodes: set deadline too.")
        return request.horizon or round(5 / max(1 - gamma, 5 / _FARTHEST))
    longest = int(shown.time.max()) + 1
    horizon = request.horizon or longest
    if horizon < longest:
        raise InputError(f"A demonstration has {longest:,} steps, which is past the deadline of {horizon:,}.")
    if request.match == "features" and (~shown.continues & ~shown.may_end & (shown.time + 1 < horizon)).any():
        raise InputError("To match feature counts, each demonstration must end an episode or last until the deadline.")
    return horizon
