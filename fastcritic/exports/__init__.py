"""Taking a critic home: as a Python function, a LaTeX table, or the reward of every outcome."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fastcritic._support.errors import InputError
from fastcritic._support.files import replacing, write_csv
from fastcritic._support.formatting import latex_table
from fastcritic._support.results import data_frame
from fastcritic.critics import Critic
from fastcritic.domains import (
    AnyDomain,
    CriticLike,
    DomainLike,
    FiniteDomain,
    Simulator,
    critic_rewards,
    fixed_critic,
    load_any_domain,
)
from fastcritic.exports.python import python_source

if TYPE_CHECKING:
    import pandas as pd

_MOST_ROWS = 200  # of a LaTeX table


def export(domain: DomainLike, critic: CriticLike, out: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
    """Write a critic in a form that needs no fastcritic.

    Args:
        domain: A domain, or anything that `fastcritic.domain` takes.
        critic: A name, a file or a results folder, a `Critic`, or weights by rule.
        out: The file. Ending in .py, it gets a function `reward`; in .tex, a table of the rules and their weights; in
            .csv, the reward of every outcome.
        overwrite: Replace a file that holds something else.

    Returns:
        The file's path.
    """
    domain, path = load_any_domain(domain), Path(out).expanduser()
    critic, ending = fixed_critic(domain, critic), path.suffix.lower()
    if ending not in (".py", ".tex", ".csv"):
        raise InputError(f"The file to export to should end in .py, .tex or .csv, not be {path.name!r}.")
    if ending != ".tex" and critic.signals:
        raise InputError("Signals are no function of one step: pay them with fc.gym.CriticReward.")
    if ending != ".tex" and critic.initial_q:
        raise InputError("An initial_q is no reward: put it in your learner, and export the critic without it.")
    with replacing(path) as scratch:
        if ending == ".csv":
            if isinstance(domain, Simulator):
                raise domain.no_table("The reward of every outcome", "export to .py or .tex")
            write_csv(scratch, _outcome_table(domain, critic))
        else:
            scratch.write_text((python_source if ending == ".py" else _latex)(domain, critic), encoding="utf-8")
        if not overwrite and path.exists() and path.read_bytes() != scratch.read_bytes():
            raise InputError(f"{path} exists, and holds something else. Choose another name, or pass --overwrite.")
    return path


def _latex(domain: AnyDomain, critic: Critic) -> str:
    weights = {name: weight for name, weight in (critic.weights | critic.signal_rows).items() if weight}
    if not 0 < len(weights) <= _MOST_ROWS:
        raise InputError(f"A table takes 1 to {_MOST_ROWS} weights, and the critic has {len(weights):,}: use .csv.")
    return latex_table(
        [{"Rule": domain.feature_label(name), "Weight": f"{each:+.4g}"} for name, each in weights.items()]
    )


def _outcome_table(domain: FiniteDomain, critic: Critic) -> "pd.DataFrame":
    """Held-out environments come after the others. After a jump, the next state is blank."""
    domain = domain.with_held_out
    (features, rewards), outcomes = critic_rewards(domain, critic), domain.outcomes
    names = np.array([*(state if isinstance(state, int) else str(state) for state in domain.states), None], object)
    columns = {
        "environment": outcomes.environment,
        "state": names[outcomes.state],
        "action": np.array(domain.action_values, object)[outcomes.action],
        "next_state": names[outcomes.next_state],
        "probability": outcomes.probability,
        "fitness": outcomes.fitness,
        "terminated": outcomes.terminated,
        "reward": rewards[domain.over_outcomes(features.kinds)],
    }
    return data_frame(
        columns | {name: own[outcomes.state] for name, own in domain.variables.items() if name not in columns}
    )
