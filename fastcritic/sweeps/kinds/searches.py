"""A cell that is a whole run of `optimize`. Its rows are the fresh lifetimes of the critic that it found."""

import functools
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fastcritic import __version__
from fastcritic._support.errors import resolve_name
from fastcritic._support.files import to_json
from fastcritic._support.validation import Count
from fastcritic.critics import provenance
from fastcritic.critics.critic import Critic
from fastcritic.domains.critics import fixed_critic, load_critic
from fastcritic.engine import Progress
from fastcritic.engine.trials import learner_of
from fastcritic.optimizers.driver import METHODS, optimize
from fastcritic.optimizers.objective import new_search
from fastcritic.optimizers.search import DEFAULT_STEPS
from fastcritic.optimizers.space import Constraints
from fastcritic.sweeps.kinds.base import Job, Outcome, Setting, Setup, fields_of, typed
from fastcritic.sweeps.kinds.lifetimes import Life, Lifetimes
from fastcritic.sweeps.kinds.worlds import InDomain, critic_content

_FOUND, _RECORD = "critic.json", "search.json"
_CONSTRAINTS = tuple(Constraints.model_fields)


class Search(Setup):
    """`life` holds the domain and the learner, and `arguments` the rest of the call to `optimize`."""

    def __init__(self, life: Life, arguments: dict[str, Any], usual_budget: int) -> None:
        self.life, self.arguments, self.lifetimes, self._usual_budget = life, arguments, life.lifetimes, usual_budget
        self.inferred = life.inferred
        self.measures = life.measures | {"lifetimes_used": pa.int64()}
        domain, start = life.domain, arguments["start"]
        searched = [arguments["features"]] if arguments["features"] else domain.feature_makers
        self.content = {name: value for name, value in life.content.items() if "." not in name} | {
            "fastcritic": __version__,  # a method may change where no lifetime does
            "search": arguments | {"start": start and critic_content(domain, start)},
            "features": [(domain.features(name).fingerprint, domain.features(name).names) for name in searched],
            "plugins": provenance.hashes(arguments["signals"], life.agent),
            "defaults": (domain.default_features, domain.method_defaults, dict(domain.agent)),
            "hand-made": [critic.to_data() for critic in domain.hand_made.values()],
        }

    def effort(self, dials: Mapping[str, Any], lifetimes: int) -> Any:
        usual = np.minimum(self._usual_budget, DEFAULT_STEPS / dials.get("steps", self.life.domain.steps))
        return self.life.effort(dials, lifetimes) * (1 + (self.arguments["budget"] or usual) / lifetimes)

    def refuse(self, name: str) -> str:
        return f"It is no setting of {self.arguments['method']}, {self.life.agent.name} or {self.life.domain.name}."


class Searches(InDomain):
    name = "searches"
    alone = True

    def own_settings(self) -> dict[str, Setting]:
        return {
            **fields_of(*METHODS.values(), are_dials=False),
            **{name: Setting(name) for name in ("start", *_CONSTRAINTS)},
            "method": Setting("method", functools.partial(resolve_name, "method", known=METHODS)),
            "budget": typed("budget", Count),
        }

    def setup(self, values: Mapping[str, Any]) -> Search:
        domain, unused = self.domain(values)
        features, method = values.get("features"), METHODS[values.get("method", "auto")]
        start = self.critic(domain, values["start"], features) if "start" in values else None
        constraints = Constraints(**{name: values[name] for name in _CONSTRAINTS if name in values})
        search = new_search(domain, features, values.get("agent"), start, constraints, None, 0, 1)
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
        life = Life(domain, load_critic(domain, "naive"), search.agent, values.get("curve_points", 0))
        found = Search(life, arguments, chosen.default_budget(search))
        others = {name for each in METHODS.values() for name in each.model_fields}
        found.unused = unused | (others & values.keys() - options.keys())
        return found

    @staticmethod
    def run(jobs: Sequence[Job], threads: int, progress: Progress | None) -> Outcome:
        [(search, dials, indices, files)] = jobs
        life, sizes = search.life, {name: value for name, value in dials.items() if name in ("steps", "seed")}
        try:
            critic, used = Critic.from_json(files[_FOUND]), json.loads(files[_RECORD])["lifetimes_used"]
        except (KeyError, ValueError):  # no earlier job has made the search
            agent = life.agent_at(dials)
            result = optimize(life.domain, agent=agent, lifetimes=1, jobs=threads, **sizes, **search.arguments)
            critic, used = result.critic, result.lifetimes_used
            files = {
                _FOUND: critic.to_json(),
                _RECORD: to_json({"lifetimes_used": used, "history": [entry._asdict() for entry in result.entries]}),
            }
        critic = fixed_critic(life.domain, critic)
        scored = Life(life.domain, critic, learner_of(life.domain, critic, None), life.curve_points)
        rows = Lifetimes.run([Job(scored, sizes, indices, {})], threads, progress).rows
        return Outcome(rows.append_column("lifetimes_used", pa.repeat(used, len(rows))), [files])

    @staticmethod
    def trial(job: Job) -> tuple[Outcome, float]:
        return Lifetimes.trial(job._replace(setup=job.setup.life))
