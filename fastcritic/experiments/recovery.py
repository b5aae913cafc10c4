"""How well inverse RL recovers a demonstrator that is known: one that is soft-optimal for the domain's fitness."""

import functools
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from threadpoolctl import threadpool_limits

from fastcritic._support.validation import MAX_STEPS, Chance, Whole
from fastcritic.domains import MDP, FeatureSet, FiniteDomain
from fastcritic.domains.loaders.text_map import from_map
from fastcritic.experiments.base import LifetimeResult, RunContext, setting
from fastcritic.experiments.domain_experiment import DomainExperiment, domain_setting, sampler_of
from fastcritic.experiments.kernels.sampling import demonstrate
from fastcritic.inverse import fitting
from fastcritic.inverse.fitting import Horizon, Match, MaxEntObjective, Prior, SoftSolution, with_episode_visits

_DETOUR = """
S....
...M.
.....
.....
....G"""


@functools.cache
def detour() -> FiniteDomain:
    """A 5 by 5 grid with a goal that pays 1 for ever and a cell that pays 0.65, each less 1 so that the goal can end
    the episode."""
    symbols = {"G": {"fitness": 0.0}, "M": {"name": "rest", "fitness": -0.35}}
    return from_map(_DETOUR, veer=0.2, step_fitness=-1.0, symbols=symbols, name="detour")  # type: ignore[arg-type]


class Recovery(DomainExperiment):
    """Inverse RL on demonstrations that are sampled from a known soft-optimal policy."""

    name = "inverse"
    clock = "iteration"
    curve_points = 50
    headline = "occupancy_gap"
    lower_better = ("occupancy_gap", "gap_of_the_sample", "policy_gap", "iterations_used")
    higher_better = ("fitness",)
    descriptive = ("demonstrator_fitness",)
    baselines = ({"match": "choices"}, {"match": "features"}, {"demonstrations": 0})
    own_domains: ClassVar = {"detour": detour}

    domain: Any = domain_setting("detour", "detour, a slippery 5x5 grid; or any domain.")
    demonstrations: Annotated[Whole, Field(ge=0, le=MAX_STEPS)] = setting(
        200, "Episodes shown. With 0, the demonstrator's exact occupancies are."
    )
    temperature: Annotated[float, Field(ge=1e-6, le=1e12)] = setting(1.0, "The demonstrator's, in units of fitness.")
    horizon: Horizon = setting(20, "The most steps in an episode.")
    gamma: Chance = setting(1.0, "Discount.")
    features: str | None = setting(None, "The feature set to put weights on.  [default: the domain's]")
    match: Match = setting("choices", "Maximise the likelihood of the choices, or match the counts of the features.")
    prior: Prior = setting(10.0, "The standard deviation of a normal prior on each weight.")
    iterations: Horizon = setting(200, "The most iterations of the fit.")

    def model_post_init(self, _context: Any) -> None:
        _ = self.feature_set

    @property
    def label(self) -> str:
        return f"match {self.match}" if self.demonstrations else "exact occupancies"

    def working_bytes(self) -> float:
        return 5 * fitting.planning_bytes(self.world.environments[0], self.horizon)

    def to_data(self) -> dict[str, Any]:
        return super().to_data() | {"features_fingerprint": self.feature_set.fingerprint}

    @functools.cached_property
    def feature_set(self) -> FeatureSet:
        """The features that the fit puts weights on."""
        return self.world.features(self.features)

    def _action_counts(self, mdp: MDP, expert: SoftSolution, context: RunContext) -> NDArray[np.float64]:
        """The demonstrations as counts by (time, state, action). Exact occupancies count as a billion episodes, so
        that the prior has no effect."""
        if not self.demonstrations:
            return 1e9 * expert.visits[:-1, :-2, None] * expert.policy
        taken = np.zeros_like(expert.policy)
        for begin, end in context.uncounted().chunks(self.demonstrations, 10**7 // self.horizon):
            demonstrate(sampler_of(mdp), expert.policy, end - begin, taken, context.stream)
        return taken

    def lives(self, *arguments: Any, **options: Any) -> list[LifetimeResult]:
        with threadpool_limits(1, "blas"):  # its idle threads would spin on the cores that lifetimes need
            return super().lives(*arguments, **options)

    def run_lifetime(self, context: RunContext) -> LifetimeResult:
        environment = self.environment_of(context)
        mdp = self.world.environments[environment]
        fitness, sources = mdp.expected(mdp.fitness), fitting.start_visits(mdp, self.horizon)
        expert = with_episode_visits(mdp, fitting.solve_soft(mdp, fitness / self.temperature, self.gamma, sources))
        visits = expert.occupancy.sum(axis=1)
        taken = self._action_counts(mdp, expert, context)
        by_time = taken.reshape(self.horizon, -1)
        objective = MaxEntObjective(mdp, self.feature_set, environment, by_time, self.horizon, self.gamma, self.match)
        gaps: list[float] = []

        def gap_of(occupancy: NDArray[np.float64]) -> float:
            return abs(occupancy.sum(axis=1) - visits).max()

        def record_gap(weights: NDArray[np.float64]) -> None:
            on_curve = len(gaps) + 1 in self.ticks
            gaps.append(gap_of(with_episode_visits(mdp, objective.solve(weights)).occupancy) if on_curve else np.nan)
            context.progress(1)

        found = fitting.fit([objective], self.feature_set.names, self.prior, self.iterations, record_gap)
        context.progress(self.iterations - len(gaps))
        learner = with_episode_visits(mdp, objective.solve(found.weights))
        disagreement = abs(learner.policy - expert.policy).sum(axis=2) / 2
        measures = {
            "occupancy_gap": gap_of(learner.occupancy),
            "gap_of_the_sample": gap_of(taken.sum(axis=0) / taken[0].sum()),
            "policy_gap": (expert.visits[:-1, :-2] * disagreement).sum() / visits.sum(),
            "fitness": (learner.occupancy * fitness).sum(),
            "demonstrator_fitness": (expert.occupancy * fitness).sum(),
            "iterations_used": found.iterations,
        }
        curve = np.pad(gaps, (0, self.iterations - len(gaps)), constant_values=measures["occupancy_gap"])
        learned = {"weights": found.weights, "environment": environment, "demonstrator": visits}
        learned["recovered"] = learner.occupancy.sum(axis=1)
        return LifetimeResult(measures, {"occupancy_gap": curve[self.ticks - 1]}, learned)

    def details(self, lives: Mapping[str, list[LifetimeResult]]) -> dict[str, dict[str, Any]]:
        """Each state's visits an episode, in the first lifetime."""
        learned = lives[self.label][0].learned
        columns = {name: learned[name] for name in ("environment", "demonstrator", "recovered")}
        return {"visits": {"state": list(map(str, self.world.states)), **columns}}
