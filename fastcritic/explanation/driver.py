"""`explain`: from the arguments to the results."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, overload

from fastcritic._support.errors import require_memory
from fastcritic._support.files import Numbered, claimed
from fastcritic._support.progress import lifetime_bar
from fastcritic._support.results import checked_formats
from fastcritic._support.validation import Whole
from fastcritic.agents import Agent, AgentLike, resolve_agent
from fastcritic.critics import Critic
from fastcritic.domains import AnyDomain, DomainLike, Simulator, fixed_critic, load_any_domain, run_settings
from fastcritic.engine import learner_of
from fastcritic.evaluation.comparison import Critics, RunArguments, is_one_critic, labelled
from fastcritic.evaluation.report import Result
from fastcritic.explanation.alignment import Aligner
from fastcritic.explanation.chains import worlds_of
from fastcritic.explanation.distances import Distances
from fastcritic.explanation.exploits import MOST_LIFETIMES, Traces, find_exploit
from fastcritic.explanation.farming import Behaviour, LearnerRun, behaviour_of
from fastcritic.explanation.loops import Payments, optimal_loop
from fastcritic.explanation.ranking import Scores, first_lifetimes, run_setting
from fastcritic.explanation.result import Explanation
from fastcritic.explanation.robustness import Setting, settings_of
from fastcritic.explanation.several import Explanations


class _ExplainArguments(RunArguments):
    environment: Whole | None
    slice: Mapping[str, Any] | None


@overload
def explain(
    domain: DomainLike,
    critic: str | os.PathLike[str] | Critic | Mapping[str, float] | Callable[[Any], float],
    **options: Any,
) -> Explanation: ...


@overload
def explain(domain: DomainLike, critic: Critics, **options: Any) -> Explanation | Explanations: ...


def explain(  # type: ignore[misc]
    domain: DomainLike,
    critic: Critics,
    *,
    environment: int | None = None,
    slice: Mapping[str, Any] | None = None,
    lifetimes: int | None = None,
    steps: int | None = None,
    episodes: int | None = None,
    agent: AgentLike = None,
    learners: Sequence[AgentLike] | None = None,
    seed: int = 0,
    jobs: int | None = None,
    progress: bool = False,
    out: str | os.PathLike[str] | Numbered | None = None,
    formats: Sequence[str] = (),
) -> Explanation | Explanations:
    """Check whether critics are farmed, how they stand to fitness and to each other, and how far their gains carry.

    Args:
        domain: A domain, or anything that `fastcritic.domain` takes.
        critic: A name, a file or a results folder, a `Critic`, weights by rule or by name, a vector of weights or a
            function; a list of these; or a mapping from labels to them.
        environment: The index of the one to draw. By default the first with a loop, or else the first.
        slice: The values of the state variables at which to draw the maps, by name. By default, the busiest slices.
        lifetimes: For each setting. By default 48 in whole rounds of the environments, or more if scores are skewed;
            but 8 for a learner that trains networks, or a simulator that is stepped in Python.
        steps: The length of a lifetime. By default, the domain's.
        episodes: The length of a lifetime in episodes, in place of `steps`.
        agent: A learner; or a learner's name or a mapping of settings, which amend the default one.
        learners: The other learners to try, each given like `agent`. By default the domain's, Expected SARSA,
            Q-learning, SARSA and the actor-critic; in a simulator, `tile-sarsa`, `ppo` and `dqn`.
        seed: With a lifetime's index, it fixes the environment and every random draw.
        jobs: Threads. By default, one for each CPU that the process may use. It changes no result.
        progress: Show a progress bar on stderr.
        out: A folder for the tables, the figures and the settings.
        formats: More formats for that folder: any of "pdf", "svg" and "tex".

    Returns:
        An `Explanation` for one critic, and `Explanations` for a list or a mapping of them.
    """
    domain, formats = load_any_domain(domain, episodes=episodes), checked_formats(formats)
    steps = domain.steps if steps is None else steps
    asked = _ExplainArguments(lifetimes=lifetimes, steps=steps, seed=seed, environment=environment, slice=slice)
    _check_drawing(domain, asked)
    given: Any = [critic] if (is_one := _is_one(critic)) else critic
    critics = {label: fixed_critic(domain, each) for label, each in labelled(domain, given, None).items()}
    critics = {label: each.replace(agent=learner_of(domain, each, agent)) for label, each in critics.items()}
    study = _Study(domain, critics, asked, agent, [learners] if isinstance(learners, str) else learners)
    settings = study.arguments(next(iter(critics)) if is_one else None)
    with claimed(out, settings) as folder:
        runs = study.run(jobs, progress)
        found = {label: study.explanation(label, runs) for label in critics}
    result = next(iter(found.values())) if is_one else Explanations(domain, found, study.pairs(), runs, settings)
    if folder:
        result.save(folder, formats)
    return result


def _is_one(critic: Any) -> bool:
    if isinstance(critic, Mapping) and {"weights", "signals"} & critic.keys():  # as a critic's file or settings hold it
        return critic.keys() <= {*Critic.model_fields, "plugins"} or is_one_critic(critic)
    return critic is not None and not isinstance(critic, Iterator) and is_one_critic(critic)


def _check_drawing(domain: AnyDomain, asked: _ExplainArguments) -> None:
    if isinstance(domain, Simulator):
        if asked.environment is not None or asked.slice:
            raise domain.no_table("A map", "leave out environment and slice")
        return
    domain.check_environment(asked.environment or 0)
    if asked.slice:
        from fastcritic.plot.layout import layout_of, slice_mask

        layout_of(domain)
        slice_mask(domain, asked.slice, asked.environment)


class _Study:
    """The work on some critics, each of which names its learner. What they share is done once."""

    def __init__(
        self,
        domain: Any,  # a `FiniteDomain` or a `Simulator`
        critics: Mapping[str, Critic],
        asked: _ExplainArguments,
        agent: AgentLike,
        learners: Sequence[AgentLike] | None,
    ) -> None:
        self.domain, self.critics, self.asked = domain, critics, asked
        own: dict[str, Agent] = {label: learner_of(domain, critic, None) for label, critic in critics.items()}
        first, *others = own.values()
        self.shared = first if all(each == first for each in others) else resolve_agent(agent, domain.agent)
        self.learners = learners and [resolve_agent(each, self.shared).model_dump() for each in learners]
        naive = fixed_critic(domain, "naive").replace(agent=self.shared)
        self.baseline = "naive"
        while critics.get(self.baseline, naive) != naive:
            self.baseline += "'"
        self.rivals = {**critics, self.baseline: naive}
        self.settings = settings_of(domain, asked.steps, own | {self.baseline: self.shared}, self.shared, learners)
        self.is_sampled, gamma = isinstance(domain, Simulator), max(each.gamma for each in (self.shared, *own.values()))
        self.worlds = [] if self.is_sampled else worlds_of(domain, gamma)
        outcomes = sum(len(world.mdp.probability) for world in self.worlds)
        require_memory(64.0 * outcomes * len(self.rivals), f"Explaining {len(critics):,} critics")
        self.payments = {label: [Payments(domain, critics[label], each) for each in self.worlds] for label in critics}
        self.distances = Distances(domain, list(self.rivals.values()), self.worlds, self.shared.gamma)
        self._position = {label: at for at, label in enumerate(self.rivals)}
        self._aligner = Aligner(domain, asked.steps, asked.seed)
        self._behaviours: dict[tuple[str, str], Behaviour] = {}
        self._traces: dict[tuple[str, str], Traces] = {}

    def arguments(self, label: str | None) -> dict[str, Any]:
        """The settings of the call that explains one of the critics, or with None all of them."""
        stored = self.critics[label].to_data() if label else {key: each.to_data() for key, each in self.critics.items()}
        return run_settings("explain", self.domain, critic=stored, learners=self.learners, **self.asked.model_dump())

    def run(self, jobs: int | None, progress: bool) -> list[Scores]:
        """Simulate every setting."""
        asked, runs = self.asked, []
        work = [first_lifetimes(each, asked.lifetimes) * len(self.rivals) * each.steps for each in self.settings]
        watch = self._watch if self.worlds or self.is_sampled else None
        with lifetime_bar("Explaining", sum(work) // asked.steps, asked.steps, progress) as advance:
            for setting, steps in zip(self.settings, work, strict=True):
                runs.append(run_setting(setting, self.rivals, asked.lifetimes, asked.seed, jobs, watch))
                if advance:
                    advance(steps)
        return runs

    def _watch(self, setting: Setting, label: str, result: Result) -> None:
        if self.is_sampled:
            self._traces[label, setting.label] = result.trajectories[:MOST_LIFETIMES]
        elif label in self.critics:
            found = behaviour_of(self.domain, result, setting.steps, self.payments[label])
            is_drawn = setting.change != "learner"
            self._behaviours[label, setting.label] = found if is_drawn else found._replace(visits={}, q={})

    def pairs(self) -> dict[tuple[str, str], Any]:
        """The distance between each two critics."""
        labels = list(self.critics)
        return {
            (first, second): self.distances(self._position[first], self._position[second])
            for at, first in enumerate(labels)
            for second in labels[at + 1 :]
        }

    def explanation(self, label: str, runs: Sequence[Scores]) -> Explanation:
        """All that was found of one critic."""
        critic, payments = self.critics[label], self.payments[label]
        learner = learner_of(self.domain, critic, None)
        trials = [run.trial(label, self.baseline) for run in runs]
        watched = [
            LearnerRun(trial, run.setting.change, run.setting.domain.ceiling(run.setting.steps), found)
            for trial, run in zip(trials, runs, strict=True)
            if (found := self._behaviours.get((label, run.setting.label)))
        ]
        own = {key: traces for key, traces in self._traces.items() if key[0] in (label, self.baseline)}
        was_compared, exploit = find_exploit(self.domain, label, critic, learner.gamma, own)
        return Explanation(
            domain=self.domain,
            critic=critic,
            agent=learner,
            loops=[loop for each in payments if (loop := optimal_loop(each, learner.gamma))],
            searched=len(self.domain.environments) if was_compared else len(self.worlds),
            trials=trials,
            runs=sorted(watched, key=lambda run: run.change == "learner"),
            alignment=self._aligner(payments, learner.gamma) if payments else None,
            distance=self.distances(self._position[label], self._position[self.baseline]),
            settings=self.arguments(label),
            exploit=exploit,
        )
