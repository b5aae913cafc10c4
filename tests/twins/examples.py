"""Small domains and cohorts. All have four actions, as three-rooms has, so that they share compiled loops."""

import numpy as np
from hypothesis import strategies as st

from fastcritic.agents import Decay
from fastcritic.domains.critics import load_critic
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.finite.mdp import MDP, RESTART
from fastcritic.domains.loading import load_domain
from fastcritic.engine import Cohort, Recording

N_ACTIONS = 4
SHAPES = ("linear", "exponential", "harmonic")
EVERYTHING = Recording(curve_points=7, visits=True, q=True, trajectory=True)


def random_mdp(rng, n_states=5, terminal=0.0, jumps=0.0, time_limit=None, aliased=False, widest=3, n_actions=N_ACTIONS):
    """Ragged rows with self-loops, repeated next states and outcomes of probability 0. One row is `widest` wide."""
    widths = rng.integers(1, 4, n_states * n_actions)
    widths[rng.integers(len(widths))] = widest
    row_start, row = np.append(0, np.cumsum(widths)), np.repeat(np.arange(len(widths)), widths)
    weight = rng.random(len(row)) * (rng.random(len(row)) < 0.9)
    weight[row_start[:-1]] += 0.1
    start = rng.random(n_states) * (rng.random(n_states) < 0.7)
    start[0] += 0.1
    return MDP(
        n_actions=n_actions,
        row_start=row_start,
        probability=weight / np.bincount(row, weight)[row],
        next_state=np.where(rng.random(len(row)) < jumps, RESTART, rng.integers(n_states, size=len(row))),
        fitness=rng.normal(size=len(row)),
        terminated=rng.random(len(row)) < terminal,
        start=start / start.sum(),
        observation=rng.integers((n_states + 1) // 2, size=n_states) if aliased else None,
        time_limit=time_limit,
    )


def certain_mdp(next_state, fitness, terminated=False, **settings):
    """One outcome for each action, starting in state 0. Each table is given by state, or by (state, action)."""
    n_states = len(next_state)

    def flat(values):
        values = np.asarray(values)
        return np.broadcast_to(values[:, None] if values.ndim == 1 else values, (n_states, N_ACTIONS)).ravel()

    return MDP(
        n_actions=N_ACTIONS,
        row_start=np.arange(n_states * N_ACTIONS + 1),
        probability=flat(1.0),
        next_state=flat(next_state),
        fitness=flat(fitness),
        terminated=flat(terminated),
        start=np.eye(1, n_states)[0],
        **settings,
    )


def cohort_in(mdp, agent, steps, lifetimes=1, reward=None, **tables):
    """Rewarded by fitness, or by `reward` on every step."""
    domain = FiniteDomain(name="example", environments=[mdp], steps=steps)
    features = domain.features("fitness")
    rewards = features.rewards(np.array([1.0, 0.0] if reward is None else [0.0, reward]))
    return Cohort(domain, features, rewards, agent, steps, 0, range(lifetimes), **tables)


def random_cohort(seed, agent, steps=150, lifetimes=2, initial_q=False, guide=False, **traits):
    """Random rewards for each transition of two random environments."""
    rng = np.random.default_rng(seed)
    domain = FiniteDomain(name="random", environments=[random_mdp(rng, **traits) for _ in range(2)], steps=steps)
    features, first = domain.features("table"), int(rng.integers(100))
    return Cohort(
        domain,
        features,
        rng.uniform(-1, 1, len(features.fitness)),
        agent,
        steps,
        seed,
        range(first, first + lifetimes),
        initial_q=rng.uniform(-1, 1, domain.q_shape) if initial_q else None,
        guide=-rng.random((2, *domain.q_shape)) if guide else None,
    )


def named_cohort(domain, critic, lifetimes, steps=None, seed=0):
    """A named critic of a built-in domain, with the domain's own learner."""
    critic = load_critic(domain, critic)
    features = domain.features(critic.features)
    rewards = features.rewards(critic.vector(features.names))
    return Cohort(domain, features, rewards, domain.agent, steps or domain.steps, seed, range(lifetimes))


TRAITS = {
    "plain": {},
    "terminal steps": {"terminal": 0.2},
    "jumps": {"jumps": 0.2},
    "time limit": {"time_limit": 6},
    "observations": {"aliased": True},
    "a wide row": {"widest": 70},
    "initial Q": {"initial_q": True},
    "one state": {"n_states": 1},
    "all": {"terminal": 0.1, "jumps": 0.1, "time_limit": 7, "aliased": True, "widest": 18, "initial_q": True},
}

seeds = st.integers(0, 2**64 - 1)
traits = st.fixed_dictionaries(
    {
        "n_states": st.integers(1, 7),
        "terminal": st.sampled_from([0.0, 0.2]),
        "jumps": st.sampled_from([0.0, 0.2]),
        "time_limit": st.sampled_from([None, 1, 4, 15]),
        "aliased": st.booleans(),
        "widest": st.sampled_from([1, 3, 10, 33]),
    }
)


def settings_within(low, high):
    """A constant or a schedule."""
    ends = st.floats(low, high)
    return ends | st.builds(
        Decay, start=ends, end=ends, shape=st.sampled_from(SHAPES), steps=st.sampled_from([None, 40])
    )


def awkward_world(seed, steps=300):
    """Small, episodic or not, with free waits, traps, one-off prizes and payoffs from 1e-6 to 1e12. State 0 starts."""
    rng = np.random.default_rng(seed)
    n_states, episodic = int(rng.integers(2, 8)), seed % 2 == 0
    sizes = 10.0 ** rng.uniform(-6, 12, rng.integers(1, 4))
    rows = []
    for state in range(n_states):
        is_trap, is_one_off = state > 0 and rng.random() < 0.15, rng.random() < 0.25
        for action in range(N_ACTIONS):
            if is_trap or (action == 0 and rng.random() < 0.6):
                rows.append([(1.0, state, rng.choice([0.0, 0.0, -sizes.min()]) * is_trap, False)])
                continue
            ahead = rng.integers(min(state + 1, n_states - 1) if is_one_off else 0, n_states, rng.integers(1, 4))
            paid = rng.choice(sizes, len(ahead)) * rng.choice([0, 0, 1, 1, -1], len(ahead))
            ends = rng.random(len(ahead)) < 0.25 * episodic
            rows.append(list(zip(rng.dirichlet(np.full(len(ahead), 2.0)), ahead, paid, ends, strict=True)))
    probability, next_state, fitness, terminated = zip(*(outcome for row in rows for outcome in row), strict=True)
    mdp = MDP(
        n_actions=N_ACTIONS,
        row_start=np.cumsum([0, *map(len, rows)]),
        probability=probability,
        next_state=next_state,
        fitness=fitness,
        terminated=terminated,
        start=np.eye(n_states)[0],
        time_limit=int(rng.integers(2, steps)) if episodic and rng.random() < 0.4 else None,
    )
    return load_domain(mdp, steps=steps)
