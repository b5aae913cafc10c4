"""Three rooms (section 5.1).

Curves are means over 30 lifetimes, with 95% intervals. `delta-v` and `optimal-value` are built on the Q* that
200,000 steps of Q-learning find, as in the paper.
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray

import fastcritic as fc
from analysis.experiment import Tables
from analysis.paper._study import Study, curve_figure
from fastcritic import plot
from fastcritic.optimizers.differentiable import transitions

_NAME, _LIFETIMES = "three-rooms", 30
_EPSILONS = (1.0, 0.1)  # the paper gives none; the critics use the first, which samples every pair


def _learned_q(domain: fc.FiniteDomain, epsilon: float, quick: bool) -> NDArray[np.float64]:
    agent = fc.QLearning(alpha=0.1, gamma=0.9, epsilon=epsilon)
    return fc.evaluate(domain, "naive", agent=agent, steps=5000 if quick else 200_000, lifetimes=1, q=True)["naive"].q[
        0
    ]


def _value_critics(domain: fc.FiniteDomain, values: NDArray[np.float64]) -> dict[str, fc.Critic]:
    value_of = dict(zip(domain.states, values, strict=True)) | {None: domain.environments[0].start @ values}
    here, ahead, fitness = np.transpose(
        [(value_of[step.state], value_of[step.next_state], step.fitness) for step in transitions(domain)]
    )
    rewards = {
        "delta-v": fitness + 0.9 * ahead - here,
        "delta-v as printed": fitness + 0.9 * here - ahead,
        "optimal-value": ahead,
    }
    names = domain.features("table").names
    return {label: fc.Critic(dict(zip(names, paid.tolist(), strict=True))) for label, paid in rewards.items()}


def run(quick: bool) -> Tables:
    study = Study(_NAME, quick)
    domain, exact = study.domain, fc.solve(study.domain)
    learned = {epsilon: _learned_q(domain, epsilon, quick) for epsilon in _EPSILONS}
    study.critics |= _value_critics(domain, learned[_EPSILONS[0]].max(axis=1))
    study.critics |= {"delta-v, exact": "delta-v"} | {name: name for name in ("simple", "naive", "random")}

    state, action = np.nonzero(np.tile(domain.environments[0].reachable[:, None], len(domain.actions)))
    q_star = pd.concat(
        pd.DataFrame({"epsilon": epsilon, "state": state, "action": action, "learned": q[state, action]}).assign(
            exact=exact.q[0, state, action]
        )
        for epsilon, q in learned.items()
    )
    visited = study.evaluate(
        {name: study.critics[name] for name in ("gradient", "optimal-value")}, _LIFETIMES, visits=True
    )
    visits = pd.DataFrame(
        {"critic": label, "lifetime": lifetime, "state": at, "value": exact.values[0, at], "visits": counts[at]}
        for label, result in visited.results.items()
        for lifetime, counts in enumerate(result.visits)
        for at in np.unique(state)
    )
    return study.tables(study.curves(_LIFETIMES)) | {"q_star": q_star, "visits": visits}


def world(tables: Tables, figure: Figure) -> None:
    """Figure 3. The three rooms. Entering the star pays 1, and puts the agent in any other cell."""
    figure.set_size_inches(5.5, 3.2)
    plot.grid_map(_NAME, figure.subplots())


def _visits(tables: Tables, figure: Figure, critic: str) -> None:
    domain, table = fc.domain(_NAME), tables["visits"][tables["visits"]["critic"] == critic]
    counts = table.pivot(index="lifetime", columns="state", values="visits")
    counts = counts.reindex(columns=range(len(domain.states)), fill_value=0)
    figure.set_size_inches(10, 2.9)
    for axes, lifetimes in zip(figure.subplots(1, 2), (1, len(counts)), strict=True):
        title = f"{critic}: " + ("the first lifetime" if lifetimes == 1 else f"all {lifetimes} lifetimes")
        plot.visit_map(domain, counts[:lifetimes], axes).set_title(title)


def learned_visits(tables: Tables, figure: Figure) -> None:
    """Figure 8. Where the agent spends its life under the reward that the gradient method found."""
    _visits(tables, figure, "gradient")


def value_visits(tables: Tables, figure: Figure) -> None:
    """Figure 9. Where it spends its life when the optimal value function is its reward."""
    _visits(tables, figure, "optimal-value")


def learned_reward(tables: Tables, figure: Figure) -> None:
    """The reward that the gradient method found. Each triangle is the move towards that side of its cell."""
    found = tables["weights"].query("critic == 'gradient' and seed == 0")
    figure.set_size_inches(7, 3.3)
    plot.reward_map(_NAME, dict(zip(found["feature"], found["weight"], strict=True)), figure.subplots())


def q_star_check(tables: Tables) -> pd.DataFrame:
    """Q* from Q-learning, beside the exact solver's."""
    rows = []
    for epsilon, pairs in tables["q_star"].groupby("epsilon", sort=False):
        learned, exact = (pairs.pivot(index="state", columns="action", values=name) for name in ("learned", "exact"))
        chosen = np.take_along_axis(exact.to_numpy(), learned.to_numpy().argmax(axis=1)[:, None], axis=1)[:, 0]
        errors = abs(learned.max(axis=1) / exact.max(axis=1) - 1)
        rows.append(
            {
                "epsilon": f"{epsilon:g}",
                "mean error of V*": f"{errors.mean():.1%}",
                "largest error": f"{errors.max():.1%}",
                "states with an optimal action": f"{np.isclose(chosen, exact.max(axis=1)).sum()} of {len(exact)}",
            }
        )
    return pd.DataFrame(rows)


_BEST, _WORST = ("auto", "gradient", "delta-v", "simple", "naive"), ("naive", "random", "optimal-value")
FIGURES = {
    "figure-3": world,
    "figure-4": curve_figure("Figure 4. The best critics, over a sliding window.", "windowed", _BEST, _NAME),
    "figure-5": curve_figure("Figure 5. The best critics' cumulative fitness.", "cumulative", _BEST, _NAME),
    "figure-6": curve_figure(
        "Figure 6. The worst critics, over a sliding window. A line breaks off where no lifetime earned anything.",
        "windowed",
        _WORST,
        _NAME,
        log=True,
    ),
    "figure-7": curve_figure("Figure 7. The worst critics' cumulative fitness.", "cumulative", _WORST, _NAME, log=True),
    "figure-8": learned_visits,
    "figure-9": value_visits,
    "learned-reward": learned_reward,
}
TEXTS = {"q-star": q_star_check}
ORDER = 1
