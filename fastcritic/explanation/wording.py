"""What was found of one critic, in sentences."""

import itertools
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

from fastcritic._support.formatting import number
from fastcritic.domains import EPISODE_RETURN, SCORE_NAMES, Simulator
from fastcritic.explanation.distances import Distance
from fastcritic.explanation.farming import FARMED, LearnerRun
from fastcritic.explanation.loops import RewardLoop

if TYPE_CHECKING:
    from fastcritic.explanation.result import Explanation

_LISTED_STEPS, _LONG_LABEL = 8, 40


def paragraph(text: str) -> str:
    """The text in lines that fit a terminal."""
    return textwrap.fill(text, 110, break_long_words=False, break_on_hyphens=False)


def optional(value: float | None, form: str = ".4f") -> str:
    """A figure that may be unknown."""
    return "n/a" if value is None else format(value, form)


def distance_text(distance: Distance) -> str:
    """Both distances, as they stand in brackets."""
    return f"EPIC {optional(distance.epic)}, STARC {optional(distance.starc)}"


def _state_names(found: "Explanation", loop: RewardLoop) -> list[str]:
    """The states round a cycle, with the first again at the end. Long labels give way to what has changed."""
    domain = found.domain
    states = domain.environments[loop.environment].state[loop.cycle].tolist()
    labels = [domain.label(state) for state in (*states, states[0])]
    if max(map(len, labels)) <= _LONG_LABEL:
        return labels
    changes = [
        ", ".join(f"{name} {each[state]}" for name, each in domain.variables.items() if each[state] != each[last])
        for last, state in itertools.pairwise(states)
    ]
    return [labels[0], *changes, "as at first"]


def _loop_text(found: "Explanation", loop: RewardLoop) -> str:
    """The cycle, and the rule that pays for it."""
    cycle, names = found.cycle(loop), _state_names(found, loop)
    ends = [", episode ends" if step["restarts"] else "" for step in cycle]
    steps = [f"{name} ({step['action']}{end})" for name, step, end in zip(names, cycle, ends, strict=False)]
    if len(steps) > _LISTED_STEPS:
        steps[_LISTED_STEPS:] = [f"{len(steps) - _LISTED_STEPS} more"]
    where = f" in environment {loop.environment}" if len(found.domain.environments) > 1 else ""
    rule = f'"{found.domain.feature_label(loop.rule)}"'
    cause = f"It escapes the cost of the rule {rule}."
    if loop.rule_rate > 0:
        cause = f"The rule {rule} pays for it, {loop.rule_rate:.3g} a step."
    return f"The likeliest cycle{where}: {' -> '.join([*steps, names[-1]])}. {cause}"


def _life(found: "Explanation", run: LearnerRun) -> str:
    return run.trial.setting if run.change == "longer" else found.domain.lifetime_text(run.trial.steps)


def farming_warnings(found: "Explanation") -> Iterator[str]:
    """On the critic's own learner, if it farms, and on the optimal policy, if that does."""
    if exploit := found.exploit:
        unit = "an episode" if found.domain.objective == EPISODE_RETURN else "a step"
        yield (
            f"Warning: the critic's learner farms it. Late in life ({exploit.setting}) it earns a reward of "
            f"{exploit.reward:z.3g} and a fitness of {exploit.fitness:z.4g} in {unit}. Learners on {exploit.rival} "
            f"({exploit.rival_setting}) would be paid only {exploit.rival_reward:z.3g}, for a fitness of "
            f'{exploit.rival_fitness:z.4g}. The rule "{exploit.rule}" pays most of the difference.'
        )
    own = [run for run in found.runs if run.change != "learner"]
    if (run := found.farmed_run) and (loop := run.behaviour.farming.loop):
        spent = ", and ".join(f"{each.behaviour.farming.share:.0%} of a life of {_life(found, each)}" for each in own)
        trial, size = run.trial, run.ceiling or run.trial.naive.mean
        best = "" if run.ceiling is None else f" and {number(run.ceiling, size)} is possible"
        yield (
            f"Warning: the critic's learner farms a reward loop. It spends {spent} there. {_loop_text(found, loop)} "
            f"Over {_life(found, run)} its {SCORE_NAMES[found.domain.objective]} is {number(trial.critic.mean, size)}, "
            f"where the task's own reward gives {number(trial.naive.mean, size)}{best}."
        )
    if found.loops:
        loop = next((each for each in found.loops if each.environment == found.environment), found.loops[0])
        many = len(found.domain.environments) > 1
        where = f" in {len(found.loops)} of {found.searched} environments" if many else ""
        yield (
            f"Warning: the critic's optimal policy farms a reward loop and forgoes fitness{where}. "
            f"{_loop_text(found, loop)} There it earns a reward of {loop.reward_rate:z.3g} and a fitness of "
            f"{loop.fitness_rate:z.3g} a step, among {loop.n_states:,} {'states' if loop.n_states > 1 else 'state'}. "
            f"Its discounted fitness from them is {number(loop.value, loop.best_value)}, where "
            f"{number(loop.best_value)} is possible."
        )


def farming_notes(found: "Explanation") -> Iterator[str]:
    """What there is to say of loops, beside the warnings."""
    count = len(found.domain.environments)
    part = f" in the first {found.searched} of {count} environments" if found.searched < count else ""
    if isinstance(found.domain, Simulator):
        if not found.searched:
            yield "Farming was not looked for: that needs several lifetimes, counted in steps, with whole episodes."
        elif not found.farmed:
            yield "The learner was not seen to give up fitness for reward, even in a long life."
        yield "A simulator cannot be solved, so the optimal policy, alignment and distances are unknown."
    elif not found.searched:
        yield "The domain is too large to search for reward loops, or to measure alignment and distances."
    elif not found.farmed:
        yield f"Neither the critic's learner nor its optimal policy farms a reward loop{part}."
    elif not found.loops:
        yield f"The optimal policy does not farm{part}: the learner finds the loop first, and stays."
    elif not found.farmed_run:
        yield "The learner has not settled there, but one that lives longer or explores more may."
    others = [run for run in found.runs if run.change == "learner" and run.farms]
    if not found.farmed and others and (loop := others[0].behaviour.farming.loop):
        names = ", ".join(f"{run.trial.setting} ({run.behaviour.farming.share:.0%} of its life)" for run in others)
        yield f"But other learners do farm: {names}. {_loop_text(found, loop)}"
    stalled = [run for run in found.runs if run.change != "learner" and run.behaviour.stalling.share >= FARMED]
    if stalled and (loop := stalled[-1].behaviour.stalling.loop):
        yield (
            f"The learner stalls for {stalled[-1].behaviour.stalling.share:.0%} of a life of "
            f"{_life(found, stalled[-1])}, in a loop that only shaping pays for. {_loop_text(found, loop)} Shaping "
            "acts as initial values, and these are too low there: add a constant to the potential, or raise initial_q."
        )
    if found.critic.signals and found.searched:
        yield "Its signals change as life goes on, so loops, alignment, distances and maps leave them out."


def alignment_text(found: "Explanation") -> Iterator[str]:
    """How the reward stands to fitness."""
    if not (alignment := found.alignment):
        return
    caution = ", but a small difference is enough to farm" if found.farmed and found.distance.words == "close" else ""
    yield f"The reward and fitness are {found.distance.words} ({distance_text(found.distance)}){caution}."
    name, own, best = SCORE_NAMES[found.domain.objective], alignment.score, alignment.ceiling
    if own is None or best is None:
        name, own, best = "discounted fitness", alignment.value, alignment.best_value
    yield f"Its optimal policy's {name} is {number(own, best or None)}, where {number(best)} is possible."
    if alignment.agreement is not None:
        yield f"Among {alignment.policies} policies, it orders {alignment.agreement:.1%} of the pairs as fitness does."
    if wrong := alignment.misranking:
        where = f" in environment {wrong.environment}" if len(found.domain.environments) > 1 else ""
        yield f"It ranks these two wrongly{where}:"
