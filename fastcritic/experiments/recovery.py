"""How well inverse RL recovers a demonstrator that is known: one that is soft-optimal for the domain's fitness."""

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from threadpoolctl import threadpool_limits

from fastcritic._support.validation import MAX_STEPS, Chance, Whole
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.finite.features import FeatureSet
from fastcritic.domains.finite.mdp import MDP
from fastcritic.domains.loaders.text_map import from_map
from fastcritic.experiments.base import Life, RunContext, Tables, setting
from fastcritic.experiments.terrain import InDomain, domain_setting, terrain_of
from fastcritic.inverse.fitting import (
    Evidence,
    Horizon,
    Match,
    Plan,
    Prior,
    episode_under,
    fit,
    from_start,
    planning_bytes,
    soft_plan,
)
from fastcritic.inverse.kernels.soft import demonstrate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DETOUR = """
S....
...M.
.....
.....
....G"""


@functools.cache
def detour() -> FiniteDomain:
    """A goal that pays 1 for ever and a cell that pays 0.65, each less 1 so that the goal can end the episode."""
    symbols = {"G": {"fitness": 0.0}, "M": {"name": "rest", "fitness": -0.35}}
    return from_map(_DETOUR, veer=0.2, step_fitness=-1.0, symbols=symbols, name="detour")  # type: ignore[arg-type]


class Recovery(InDomain):
    name: ClassVar[str] = "inverse"
    clock: ClassVar[str] = "iteration"
    curve_points: ClassVar[int] = 50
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
    def headline(self) -> str:
        return "occupancy_gap"

    @property
    def duration(self) -> int:
        return self.iterations

    @property
    def label(self) -> str:
        return f"match {self.match}" if self.demonstrations else "exact occupancies"

    def baselines(self) -> list[dict[str, Any]]:
        return [{"match": "choices"}, {"match": "features"}, {"demonstrations": 0}]

    def working_bytes(self) -> float:
        return 5 * planning_bytes(self.world.environments[0], self.horizon)

    def to_data(self) -> dict[str, Any]:
        return super().to_data() | {"features_fingerprint": self.feature_set.fingerprint}

    @functools.cached_property
    def feature_set(self) -> FeatureSet:
        return self.world.features(self.features)

    def demonstrator(self, mdp: MDP) -> Plan:
        reward = mdp.expected(mdp.fitness) / self.temperature
        return episode_under(mdp, soft_plan(mdp, reward, self.gamma, from_start(mdp, self.horizon)))

    def shown(self, mdp: MDP, truth: Plan, birth: RunContext) -> NDArray[np.float64]:
        """(time, state, action). Exact occupancies count as a billion episodes, so that the prior has no say."""
        if not self.demonstrations:
            return 1e9 * truth.visits[:-1, :-2, None] * truth.policy
        taken = np.zeros_like(truth.policy)
        for begin, end in birth.unseen().stretches(self.demonstrations, 10**7 // self.horizon):
            demonstrate(terrain_of(mdp), truth.policy, end - begin, taken, birth.stream)
        return taken

    def lives(self, *arguments: Any, **options: Any) -> list[Life]:
        with threadpool_limits(1, "blas"):  # its idle threads would spin on the cores that lifetimes need
            return super().lives(*arguments, **options)

    def live(self, birth: RunContext) -> Life:
        mdp = self.world.environments[environment := self.environment_of(birth)]
        truth = self.demonstrator(mdp)
        taken, visits, gaps = self.shown(mdp, truth, birth), truth.occupancy.sum(axis=1), list[float]()
        by_time = taken.reshape(self.horizon, -1)
        evidence = Evidence(mdp, self.feature_set, environment, by_time, self.horizon, self.gamma, self.match)

        def gap_of(occupancy: NDArray[np.float64]) -> float:
            return abs(occupancy.sum(axis=1) - visits).max()

        def watch(weights: NDArray[np.float64]) -> None:
            noted = len(gaps) + 1 in self.ticks
            gaps.append(gap_of(episode_under(mdp, evidence.plan(weights)).occupancy) if noted else np.nan)
            birth.pulse(1)

        found = fit([evidence], self.feature_set.names, self.prior, self.iterations, watch)
        birth.pulse(self.iterations - len(gaps))
        learner = episode_under(mdp, evidence.plan(found.weights))
        disagreement = abs(learner.policy - truth.policy).sum(axis=2) / 2
        measures = {
            "occupancy_gap": gap_of(learner.occupancy),
            "gap_of_the_sample": gap_of(taken.sum(axis=0) / taken[0].sum()),
            "policy_gap": (truth.visits[:-1, :-2] * disagreement).sum() / visits.sum(),
            "fitness": (learner.occupancy * mdp.expected(mdp.fitness)).sum(),
            "demonstrator_fitness": (truth.occupancy * mdp.expected(mdp.fitness)).sum(),
            "iterations_used": found.iterations,
        }
        curve = np.pad(gaps, (0, self.iterations - len(gaps)), constant_values=measures["occupancy_gap"])
        learned = {"weights": found.weights, "environment": environment, "demonstrator": visits}
        return Life(
            measures, {"occupancy_gap": curve[self.ticks - 1]}, learned | {"recovered": learner.occupancy.sum(axis=1)}
        )

    def details(self, lives: Mapping[str, list[Life]]) -> dict[str, dict[str, Any]]:
        """Each state's visits an episode, in the first lifetime."""
        learned = lives[self.label][0].learned
        columns = {name: learned[name] for name in ("environment", "demonstrator", "recovered")}
        return {"visits": {"state": list(map(str, self.world.states)), **columns}}

    def draw(self, tables: Tables, figure: "Figure | None") -> "Figure":
        from fastcritic.inverse import figures

        return figures.recovery(self, tables, figure)
