"""What a domain's tables say about its objective: which to use by default, and whether there is anything to gain."""

from collections.abc import Sequence

import numpy as np

from fastcritic._support.errors import InputError, resolve_name
from fastcritic._support.validation import MAX_STEPS
from fastcritic.domains.finite.mdp import MDP
from fastcritic.domains.finite.solvers import steps_to
from fastcritic.domains.finite.tables import DomainTables
from fastcritic.domains.objectives import AUTO, EPISODE_RETURN, MEANINGS, POLICY_VALUE, TOTAL


def default_objective(environments: Sequence[MDP]) -> str:
    """The episode return for an episodic task, unless the total ranks policies alike; otherwise the total."""
    if any((mdp.terminated & mdp.possible).any() for mdp in environments):
        return TOTAL if all(map(_total_ranks_as_return, environments)) else EPISODE_RETURN
    # Life goes on through a jump, so the total serves unless no jump pays better than going on. It is then blind to
    # arriving: where every step costs 1, the last one too, an agent that never arrives scores as well as any.
    last = max(mdp.fitness[mdp.ends_episode & mdp.possible].max(initial=-np.inf) for mdp in environments)
    others = max(mdp.fitness[~mdp.ends_episode & mdp.possible].max(initial=0) for mdp in environments)
    return EPISODE_RETURN if -np.inf < last <= others else TOTAL


def _total_ranks_as_return(mdp: MDP) -> bool:
    """Whether, of any two deterministic policies, that with the higher return gains more in the long run. Then a task
    is a race, such as a maze, and the total also tells a quick win from a slow one."""
    ends = mdp.ends_episode & mdp.possible
    final_payoffs, costs = np.unique(mdp.fitness[ends]), np.unique(mdp.fitness[mdp.possible & ~ends])
    if not len(final_payoffs) or final_payoffs[-1] <= 0 or costs.max(initial=0) > 0:
        return False
    if len(final_payoffs) == 1 and len(costs) <= 1 and not mdp.time_limit:
        can_end = steps_to(mdp.model, np.bincount(mdp.state[ends], minlength=mdp.n_states) > 0) >= 0
        return bool(can_end[mdp.reachable].all())

    # Otherwise a policy must have one way to go, on which it may slip, and which pays only at its end.
    moves = mdp.possible & (ends | (mdp.next_state != mdp.state))
    stays = mdp.possible & ~moves
    progress = np.bincount(mdp.row, mdp.probability * moves)  # the chance that an action leads on
    slips = stays & (progress[mdp.row] > 0)
    first_move = np.searchsorted(mdp.row[moves], mdp.row[moves])
    if (
        np.count_nonzero(mdp.start) > 1
        or any((column[moves] != column[moves][first_move]).any() for column in (mdp.next_state, mdp.fitness, ends))
        or mdp.fitness[(moves & ~ends) | slips].any()
        or (mdp.time_limit and slips.any())
        or (final_payoffs[0] < 0 and mdp.fitness[stays].any())
    ):
        return False
    shortest = np.full(len(final_payoffs), np.inf)
    np.minimum.at(shortest, np.searchsorted(final_payoffs, mdp.fitness[ends]), mdp.distance[mdp.state[ends]] + 1)
    slowest = final_payoffs * progress[progress > 0].min() / np.count_nonzero(mdp.reachable)
    rates = np.sort([final_payoffs / shortest, slowest], axis=0)
    return bool((rates[1, :-1] <= rates[0, 1:]).all())


def resolve_objective(name: str, domain: DomainTables) -> str:
    """The objective that `name` means, with `auto` decided. Refuses one that the domain cannot be scored by."""
    name = resolve_name("objective", name, [*MEANINGS, AUTO])
    if name == POLICY_VALUE and domain.agent.gamma == 1:
        raise InputError(f"The objective {name} discounts by the domain's gamma, which must then be below 1.")
    if name == EPISODE_RETURN and not any(mdp.episodic for mdp in domain.environments):
        raise InputError(f"The objective {name} needs episodes, but {domain.name} has no terminal step or time limit.")
    return default_objective(domain.environments) if name == AUTO else name


def check_episodes(domain: DomainTables) -> None:
    """Refuse a lifetime counted in episodes that might never end, or that has too many steps."""
    if domain.episodes is None:
        return
    if domain.changes:
        raise InputError(f"{domain.name} changes after so many steps, so its lifetime cannot be counted in episodes.")
    if not all(mdp.time_limit for mdp in domain.all_environments):
        raise InputError(f"To count a lifetime in episodes, {domain.name} needs a time_limit that ends them.")
    if (longest := domain.life_steps(domain.steps)) > MAX_STEPS:
        raise InputError(
            f"{domain.episodes:,} episodes could take {longest:,} steps, and the limit is {MAX_STEPS:,}: "
            "ask for fewer, or lower the time_limit."
        )


def require_fitness(domain: DomainTables) -> None:
    """Refuse a domain in which no environment has anything to gain."""
    if all(_why_hopeless(domain, mdp) for mdp in domain.environments):
        reason = _why_hopeless(domain, domain.environments[0])
        raise InputError(f"Fitness can never be reached in {domain.name}, so no reward can help: {reason}.")


def _why_hopeless(domain: DomainTables, mdp: MDP) -> str | None:
    """Why no policy is better than another in this environment, or None if one may be."""
    in_time = mdp.possible & (mdp.distance[mdp.state] < (mdp.time_limit or np.inf))
    paying, ending = (mdp.fitness > 0) & (mdp.probability > 0), mdp.ends_episode & (mdp.probability > 0)
    sought, what = (paying, "pays fitness") if paying.any() else (ending, "ends an episode")
    if sought.any() and not (sought & in_time).any():
        if (late := sought & mdp.possible).any():
            least = mdp.distance[mdp.state[late]].min() + 1
            return f"the nearest step that {what} takes {least:,} steps, and the time limit is {mdp.time_limit:,}"
        source = domain.states[mdp.state[np.argmax(sought)]]
        return f"no way leads from a start state to a step that {what}, such as one from state {source}"
    fitness = mdp.fitness[in_time]
    if not fitness.any():
        return "every step that can be taken from the start states pays 0"
    if fitness.min() == fitness.max() and (
        (domain.objective == TOTAL and not domain.episodes) or not (ending & in_time).any()
    ):
        advice = f"; try the objective {EPISODE_RETURN}" if (ending & in_time).any() else ""
        return f"every step pays {fitness[0]:g}, whatever the agent does{advice}"
    return None
