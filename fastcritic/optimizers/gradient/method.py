"""Gradient ascent critic optimization (Dabney and Barto 2010), and the extensions that they propose."""

from collections.abc import Iterator
from typing import Annotated, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, InstanceOf, PlainSerializer, model_validator

from fastcritic._support.errors import InputError
from fastcritic._support.validation import Count, Steps
from fastcritic.engine import BackwardOptions
from fastcritic.engine.gradient import BackwardRule, check_differentiable
from fastcritic.optimizers.advantages import observed_advantages
from fastcritic.optimizers.differentiable import CriticFunction
from fastcritic.optimizers.gradient.ascent import Ascent
from fastcritic.optimizers.gradient.derivatives import sample_gradient
from fastcritic.optimizers.gradient.function import FunctionAscent, check_function
from fastcritic.optimizers.gradient.synchronous import SynchronousModel
from fastcritic.optimizers.racing import race
from fastcritic.optimizers.search import Method, Milestone, Search, mean_score
from fastcritic.optimizers.space import Space

_ITERATIONS = 100
_FINAL_LIFETIMES = 48  # for each run, to choose among several


class GradientAscent(Method, BackwardRule):
    """Ascends the gradient that a backward sweep through each lifetime gives."""

    name: ClassVar[str] = "gradient"
    step: float = Field(default=0.1, gt=0)
    runs: Count = 1  # independent, side by side
    batch: Count = 1  # lifetimes an iteration
    model: bool = False  # ascend the optimal advantage of the learner's policy, in place of the fitness values
    online: Steps | None = None  # update within each lifetime, after every so many steps
    horizon: Steps | None = None  # differentiate so many updates of every pair at once, in place of a lifetime
    function: Annotated[InstanceOf[CriticFunction], PlainSerializer(CriticFunction.identity)] | None = None

    @model_validator(mode="after")
    def _check_horizon(self) -> Self:
        for name in (*BackwardRule.model_fields, "model", "online"):
            if self.horizon and getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"With horizon there is no backward sweep of a lifetime, so {name} cannot be set too.")
        return self

    def _space(self, search: Search) -> Space:
        return search.space(search.features or "table") if self.function else search.space()

    def _iteration_cost(self, search: Search) -> int:
        return self.runs * self.batch * (2 if self._space(search).tuned else 1)

    @property
    def _final_cost(self) -> int:
        return self.runs * _FINAL_LIFETIMES if self.runs > 1 else 0

    def check(self, search: Search) -> None:
        super().check(search)
        space = self._space(search)
        check_differentiable(list(space.cohorts(space.start[None], 1, 0, [range(0)])))
        if self.online and search.constraints.tune:
            raise InputError("online changes only the rewards within a life, so nothing else can be tuned.")
        if space.signal_names and (self.horizon or self.function or self.form == "literal"):
            raise InputError("Signals cannot go with horizon, function or the literal form.")
        if space.domain.changes and (self.horizon or self.model):
            raise InputError(f"horizon and model need one model for a whole life, but {space.domain.name} changes.")
        if self.horizon:
            SynchronousModel(space, self.horizon)
        if self.function:
            check_function(self.function, search, space)

    def default_budget(self, search: Search) -> int:
        return (self.iterations or _ITERATIONS) * self._iteration_cost(search) + self._final_cost

    def run(self, search: Search) -> Iterator[Milestone]:
        ascent = self.ascent(search)
        for fitness in self.iterate(ascent):
            ascent.choose(0)
            yield Milestone(ascent.space.candidates(ascent.vectors)[0], float(mean_score(fitness.ravel())), "ascent")
        if self.runs > 1:
            finalists = ascent.space.candidates(ascent.vectors)
            for leader in race(search, finalists, min(self._final_cost, search.left), "choice"):
                ascent.choose([each is leader.candidate for each in finalists].index(True))
                yield leader

    def ascent(self, search: Search) -> Ascent:
        """The runs at their start."""
        settings = search, self._space(search), self.runs, self.step, not (self.model or self.horizon)
        return FunctionAscent(self.function, *settings) if self.function else Ascent(*settings)

    def iterate(self, ascent: Ascent) -> Iterator[NDArray[np.float64]]:
        """The fitness of each iteration's lifetimes, (run, lifetime), after every run has been updated from them."""
        search, space = ascent.search, ascent.space
        cost = self._iteration_cost(search)
        affordable = (search.left - min(self._final_cost, search.left // 2)) // cost
        if not affordable:
            raise InputError(f"A budget of {search.left:,} lifetimes is too small for one iteration of {cost:,}.")
        guide = observed_advantages(search.domain) if self.model else None
        options = BackwardOptions(**self.model_dump(include=set(BackwardRule.model_fields)))
        synchronous = SynchronousModel(space, self.horizon) if self.horizon else None

        for _ in range(min(affordable, self.iterations or affordable)):
            if synchronous:
                indices = [search.fresh(self.batch)] * self.runs
                gradient = synchronous.gradient(search, ascent.vectors, indices[0])
            else:
                indices = [search.fresh(self.batch) for _ in range(self.runs)]
                if self.online:
                    yield ascent.update_online(indices, self.online, options, guide)
                    continue
                gradient = sample_gradient(search, space, ascent.vectors, indices, options, guide)
            if space.tuned:
                ascent.probe_settings(indices, mean_score(gradient.fitness))
            ascent.update(gradient)
            yield gradient.fitness
