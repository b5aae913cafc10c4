"""A cell that is a whole run of `optimize`. Its rows are the fresh lifetimes of the critic that it found."""

import functools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from fastcritic import __version__
from fastcritic._support.errors import resolve_name
from fastcritic._support.files import to_json
from fastcritic._support.validation import Count
from fastcritic.critics import Critic, provenance
from fastcritic.domains import FiniteDomain, fixed_critic, load_critic
from fastcritic.engine import Progress, learner_of
from fastcritic.optimizers.driver import METHODS, default_method, optimize
from fastcritic.optimizers.search import DEFAULT_STEPS, Search
from fastcritic.optimizers.space import Constraints
from fastcritic.sweeps.kinds.base import CellTemplate, Chunk, Measurements, SpecSetting, fields_of, typed
from fastcritic.sweeps.kinds.in_domain import DomainCells, critic_content
from fastcritic.sweeps.kinds.lifetimes import LifetimeCells, LifetimeTemplate

_FOUND, _RECORD = "critic.json", "search.json"
_CONSTRAINTS = tuple(Constraints.model_fields)


class SearchTemplate(CellTemplate):
    """A call of `optimize`: `base` holds the domain and the learner, and `arguments` the rest."""

    def __init__(self, base: LifetimeTemplate, arguments: dict[str, Any], usual_budget: int) -> None:
        self.base, self.arguments, self._usual_budget = base, arguments, usual_budget
        self.lifetimes, self.inferred = base.lifetimes, base.inferred
        self.measures = base.measures | {"lifetimes_used": pa.int64()}
        domain, start = base.domain, arguments["start"]
        searched = [arguments["features"]] if arguments["features"] else getattr(domain, "feature_makers", ())
        sets = [domain.features(name) for name in searched] if isinstance(domain, FiniteDomain) else []
        self.content = {name: value for name, value in base.content.items() if "." not in name} | {
            "fastcritic": __version__,  # a method may change where no lifetime does
            "search": arguments | {"start": start and critic_content(domain, start)},
            "features": [(each.fingerprint, each.names) for each in sets],
            "plugins": provenance.hashes(arguments["signals"], base.agent),
            "defaults": (domain.default_features, domain.method_defaults, dict(domain.agent)),
            "hand-made": [critic.to_data() for critic in domain.hand_made.values()],
        }

    def effort(self, overrides: Mapping[str, Any], lifetimes: int) -> Any:
        usual = np.minimum(self._usual_budget, DEFAULT_STEPS / overrides.get("steps", self.base.domain.steps))
        return self.base.effort(overrides, lifetimes) * (1 + (self.arguments["budget"] or usual) / lifetimes)

    def why_unused(self, name: str) -> str:
        return f"It is no setting of {self.arguments['method']}, {self.base.agent.name} or {self.base.domain.name}."


class SearchCells(DomainCells):
    """The cells of a spec that has the key `method`, `budget` or `iterations`."""

    name = "searches"
    runs_alone = True

    def __init__(self, given: Mapping[str, Sequence[Any]], folder: Path) -> None:
        super().__init__(given, folder)
        self.settings |= {
            **fields_of(*METHODS.values(), are_overrides=False),
            **{name: SpecSetting(name) for name in ("start", *_CONSTRAINTS)},
            "method": SpecSetting("method", functools.partial(resolve_name, "method", known=METHODS)),
            "budget": typed("budget", Count),
        }

    def template(self, values: Mapping[str, Any]) -> SearchTemplate:
        domain, unused = self.domain(values)
        features = values.get("features")
        start = self.critic(domain, values["start"], features) if "start" in values else None
        constraints = Constraints(**{name: values[name] for name in _CONSTRAINTS if name in values})
        search = Search(domain, features, values.get("agent"), start, constraints, jobs=1)
        method = METHODS[values.get("method") or default_method(search, values)]
        options = {name: values[name] for name in method.model_fields if name in values}
        chosen = method(**options)
        chosen.check(search)
        arguments = {
            "method": method.name,
            "features": search.features,
            "budget": values.get("budget"),
            "start": search.start,
            **search.constraints.model_dump(),
            **options,
        }
        base = LifetimeTemplate(domain, load_critic(domain, "naive"), search.agent, values.get("curve_points", 0))
        found = SearchTemplate(base, arguments, chosen.default_budget(search))
        others = {name for each in METHODS.values() for name in each.model_fields}
        found.unused = unused | (others & values.keys() - options.keys())
        return found

    @staticmethod
    def run(chunks: Sequence[Chunk], threads: int, progress: Progress | None) -> Measurements:
        [chunk] = chunks
        base, files = chunk.template.base, chunk.files
        sizes = {name: value for name, value in chunk.overrides.items() if name in ("steps", "seed")}
        try:
            critic, used = Critic.from_json(files[_FOUND]), json.loads(files[_RECORD])["lifetimes_used"]
        except (KeyError, ValueError):  # no earlier chunk has made the search
            agent = base.agent_at(chunk.overrides)
            result = optimize(base.domain, agent=agent, lifetimes=1, jobs=threads, **sizes, **chunk.template.arguments)
            critic, used = result.critic, result.lifetimes_used
            record = {"lifetimes_used": used, "history": [entry._asdict() for entry in result.entries]}
            files = {_FOUND: critic.to_json(), _RECORD: to_json(record)}
        critic = fixed_critic(base.domain, critic)
        scored = LifetimeTemplate(base.domain, critic, learner_of(base.domain, critic, None), base.curve_points)
        rows = LifetimeCells.run([Chunk(scored, sizes, chunk.indices, {})], threads, progress).rows
        return Measurements(rows.append_column("lifetimes_used", pa.repeat(used, len(rows))), [files])

    @staticmethod
    def timing_run(chunk: Chunk) -> tuple[Measurements, float]:
        return LifetimeCells.timing_run(chunk._replace(template=chunk.template.base))
