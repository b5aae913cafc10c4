"""What a search's answer is worth: under each learner, under tuned ones, without each rule, and with fewer rules."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fastcritic._support.formatting import interval, number
from fastcritic._support.results import Block
from fastcritic.agents import Agent
from fastcritic.critics import RULES, Critic
from fastcritic.domains import fixed_critic
from fastcritic.engine import Recording, is_expensive, learner_of
from fastcritic.evaluation.comparison import Comparison
from fastcritic.evaluation.report import Report
from fastcritic.optimizers.search import Search
from fastcritic.optimizers.tuning import tuned

_TUNING_LIFETIMES = 40, 720, 3000  # for each of two rewards: the fewest, those after a small search, and the most
_EXPENSIVE_TUNING = 20
_FOUND, _OWN, _MYOPIC = "found", "own", "gamma 0"
_LIFETIMES, _EXPENSIVE_LIFETIMES = 300, 6
_AS_WELL = 0.05  # of the gain


@dataclass(frozen=True, eq=False)
class Assessment:
    """Scores on lifetimes that neither the search nor the tuning saw.

    Attributes:
        learners: For each learner that was served, its score under the task's own reward and under the one found, and
            the gain with its paired 95% interval. The last row, which is `tuned`, has the first learner with its
            settings tuned for each reward. With held-out environments, `test_` entries give the same there.
        rules: Each rule, its weight, and the first learner's score `without` it.
        sizes: The best `score` that was found with each smaller number of `terms`, and those `rules`.
        holds_solution: Whether a learner with gamma 0 does about as well, so that the reward says what to do.
        lifetimes: For each score.
    """

    learners: list[dict[str, Any]]
    rules: list[dict[str, Any]]
    sizes: list[dict[str, Any]]
    holds_solution: bool
    lifetimes: int

    def learner_blocks(self) -> Iterator[Block]:
        """The table of learners, and what must be said of it.

        Returns:
            The table's rows, and a paragraph.
        """
        beside, last = max(abs(row[key]) for row in self.learners for key in (_OWN, _FOUND)), self.learners[-1]

        def gain(row: Mapping[str, Any], prefix: str = "") -> str:
            ends = interval(row[prefix + "ci_low"], row[prefix + "ci_high"], beside, "+")
            return f"{number(row[prefix + 'gain'], beside, '+')} ({ends})"

        yield [
            {
                "learner": "the first, tuned for each reward" if row["tuned"] else row["learner"],
                "own reward": number(row[_OWN], beside),
                "this reward": number(row[_FOUND], beside),
                "gain (95% interval)": gain(row),
                **({"gain in held-out environments": gain(row, "test_")} if "test_gain" in row else {}),
            }
            for row in self.learners
        ]
        notes = [f"Tuned for the own reward: {last['own_learner']}.", f"Tuned for this reward: {last['learner']}."]
        if last["ci_high"] < 0:
            notes.append("Once the learner is tuned, the task's own reward does better than this one.")
        elif self.learners[0]["gain"] and last[_OWN] >= self.learners[0][_FOUND]:
            notes.append("Tuning the learner gains as much as this reward does.")
        if self.holds_solution:
            notes.append(
                "This reward holds the solution: a learner with gamma 0, which never looks ahead, does as well."
            )
        yield "\n".join(notes)


def _compared(report: Report, found: str, own: str) -> dict[str, float]:
    gain = report.difference(found, own)
    scores = {_OWN: report[own].estimate.mean, _FOUND: report[found].estimate.mean}
    row = scores | {"gain": gain.mean, "ci_low": gain.ci_low, "ci_high": gain.ci_high}
    return row | (
        {f"test_{key}": value for key, value in _compared(report.test, found, own).items()} if report.test else {}
    )


def _tuned_pair(search: Search, critics: Sequence[Critic], agent: Agent) -> list[Agent]:
    fewest, some, most = _TUNING_LIFETIMES
    budget = max(fewest, min(search.used // 3, some), min(search.used // 15, most))
    budget = min(_EXPENSIVE_TUNING, search.used // 4) if is_expensive(search.domain, agent) else budget
    return [tuned(search.afresh(), critic, agent, budget) for critic in critics]


def _report(search: Search, runs: Mapping[str, Any], lifetimes: int, progress: bool, test: bool) -> Report:
    """`runs` has a critic and a learner under each label."""
    critics, agents = ({label: run[side] for label, run in runs.items()} for side in (0, 1))
    comparison = Comparison(critics, agents, search.steps, search.seed, Recording(), search.jobs, progress)
    return comparison.report(search.domain, lifetimes, None, test)


def assess(search: Search, scored: Report, found: Sequence[Critic], progress: bool) -> Assessment:
    """Measure the first critic of a report, and the shorter ones of those that its search `found`."""
    critic = fixed_critic(search.domain, next(iter(scored.results.values())).critic)
    shorter = [each for each in found if len(each.weights) < len(critic.weights)]
    most = _EXPENSIVE_LIFETIMES if search.is_expensive else _LIFETIMES
    lifetimes = max(search.domain.whole_rounds(min(scored.n_lifetimes, most)), search.fewest_lifetimes)
    domain, own = search.domain, fixed_critic(search.domain, "naive")
    first = learner_of(domain, critic, None)
    learners = [first, *search.served[1:]]
    pairs = [*((each, each) for each in learners), _tuned_pair(search, (own, critic), first)]
    runs = {
        f"{name} {at}": run
        for at, pair in enumerate(pairs)
        for name, *run in zip((_OWN, _FOUND), (own, critic), pair, strict=True)
    }
    rules = critic.weights if critic.features == RULES else {}
    others = {f"without {at}": [critic.replace(weights=rules | {rule: 0.0}), first] for at, rule in enumerate(rules)}
    others |= {f"terms {len(each.weights)}": [fixed_critic(domain, each), first] for each in shorter}
    others[_MYOPIC] = [critic, first.replace(gamma=0.0)]

    report, varied = (_report(search, each, lifetimes, progress, each is runs) for each in (runs, others))
    rows: list[dict[str, Any]] = [
        {"learner": str(found), "own_learner": str(usual), "tuned": at == len(learners)}
        | _compared(report, f"{_FOUND} {at}", f"{_OWN} {at}")
        for at, (usual, found) in enumerate(pairs)
    ]
    scores = {label: result.estimate.mean for label, result in varied.results.items()}
    return Assessment(
        learners=rows,
        rules=[
            {"rule": rule, "weight": rules[rule], "without": scores[f"without {at}"]} for at, rule in enumerate(rules)
        ],
        sizes=[
            {"terms": len(each.weights), "score": scores[f"terms {len(each.weights)}"], "rules": each.weights}
            for each in shorter
        ],
        holds_solution=bool(
            first.gamma > 0
            and rows[0]["ci_low"] > 0
            and scores[_MYOPIC] >= rows[0][_FOUND] - _AS_WELL * rows[0]["gain"]
        ),
        lifetimes=lifetimes,
    )
