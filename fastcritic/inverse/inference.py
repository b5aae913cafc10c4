"""From demonstrations to a critic."""

import hashlib
import html
import math
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from threadpoolctl import threadpool_limits

from fastcritic._support import formatting
from fastcritic._support.errors import InputError
from fastcritic._support.files import claim_folder, freed_if_refused, run_settings, saving, write_csv
from fastcritic._support.validation import Chance, Settings, Steps
from fastcritic.critics.critic import Critic
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.loaders.files import Separator
from fastcritic.domains.loading import DomainLike, load_domain
from fastcritic.inverse.critic import critic_for
from fastcritic.inverse.demonstrations import Demonstrations, Shown, read_demonstrations
from fastcritic.inverse.fitting import Evidence, Fit, Horizon, Match, Prior, fit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FARTHEST = 300  # steps that a demonstrator with no deadline looks ahead, by default
_SHOWN_WEIGHTS = 6


class _Text(Settings):
    separator: Separator | None


class _Request(Settings):
    deadline: bool
    horizon: Horizon | None
    gamma: Chance
    match: Match
    prior: Prior
    iterations: Steps
    primed: bool


@dataclass(frozen=True, eq=False, repr=False)
class Inferred:
    """`policies` and `shown` hold an entry for each environment that has demonstrations."""

    domain: FiniteDomain
    critic: Critic
    fit: Fit
    policies: dict[int, NDArray[np.float64]]  # (state, action), with the whole horizon ahead
    shown: dict[int, NDArray[np.int64]]  # (state, action): how often each was demonstrated
    settings: dict[str, Any]

    def table(self) -> pd.DataFrame:
        """One row for each action in each state that was demonstrated: its count, and its chance under the critic."""
        parts = []
        for environment, counts in self.shown.items():
            state, action = np.nonzero(counts + counts.sum(axis=1, keepdims=True))
            columns = {
                "environment": environment,
                "state": [str(self.domain.states[each]) for each in state.tolist()],
                "action": np.array(self.domain.actions)[action],
                "shown": counts[state, action],
                "share": counts[state, action] / counts.sum(axis=1)[state],
                "chance": self.policies[environment][state, action],
            }
            parts.append(pd.DataFrame(columns))
        return pd.concat(parts, ignore_index=True)

    def plot(self, figure: "Figure | None" = None) -> "Figure":
        from fastcritic.inverse import figures

        return figures.inferred(self, figure)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write critic.json, the table, the figure and the settings. A folder that holds another run is refused."""
        from fastcritic import plot

        with saving(claim_folder(folder, self.settings)) as path:
            self.critic.save(path / "critic.json")
            write_csv(path / "choices.csv", self.table())
            plot.save(self.plot(plot.blank()), path / "inferred.png")

    def __repr__(self) -> str:
        steps, weights = sum(int(counts.sum()) for counts in self.shown.values()), self.critic.weights
        ending = "converged" if self.fit.converged else "stopped short of convergence"
        lines = [f"{self.domain.name}: {steps:,} steps shown; {ending} after {self.fit.iterations:,} iterations"]
        if self.settings["arguments"]["match"] == "choices":
            chance, by_luck = math.exp(self.fit.objective), 1 / len(self.domain.actions)
            lines.append(
                f"A shown action has a chance of {chance:.3f} (geometric mean), against {by_luck:.3f} at random."
            )
        ranked = sorted(weights, key=lambda name: -weights[name])
        size, extremes = (
            max(map(abs, weights.values())),
            dict.fromkeys(ranked[:_SHOWN_WEIGHTS] + ranked[-_SHOWN_WEIGHTS:]),
        )
        heading = "feature" if len(extremes) == len(ranked) else f"the highest and lowest of {len(ranked):,} features"
        rows = [{heading: name, "weight": formatting.number(weights[name], size)} for name in extremes]
        return "\n".join([*lines, "", formatting.table(rows)])

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def infer(
    domain: DomainLike,
    demonstrations: Demonstrations,
    *,
    features: str | None = None,
    deadline: bool = False,
    horizon: int | None = None,
    gamma: float | None = None,
    match: Match = "choices",
    prior: float = 10.0,
    iterations: int = 1_000,
    primed: bool = True,
    separator: str | None = None,
    out: str | os.PathLike[str] | None = None,
) -> Inferred:
    """The critic under which a soft-optimal agent would act most like the demonstrations (Ziebart 2010).

    Args:
        demonstrations: A table or a file (.csv, .tsv, .parquet) with the columns state and action, and where needed
            demonstration, next_state and environment. Or a list of demonstrations, each a table or a list of
            (state, action). States and actions go by name or by number.
        features: The feature set to put weights on. By default, the domain's.
        deadline: Whether each demonstration is one episode that had to end within `horizon` steps. If not, the
            demonstrator is taken to look `horizon` steps ahead from wherever it is.
        horizon: With a deadline, by default the longest demonstration. Without, 5 / (1 - gamma), and at most 300.
        gamma: With a deadline, by default 1. Without, that of the domain's learner.
        match: "choices" maximises their likelihood. "features" matches feature counts, and needs a deadline.
        prior: The standard deviation of a normal prior on each weight, which keeps the weights finite.
        primed: Whether the critic starts a learner's Q at each state's best value. Demonstrations fix a reward only
            up to shaping, and a learner that starts at 0 may settle for the first loop that happens to pay.
        separator: The character between the columns of a text file. By default a comma, or in a .tsv a tab.
        out: A folder for critic.json, a table, a figure and the settings.
    """
    domain = load_domain(domain)
    timed = _Request(
        deadline=deadline, horizon=horizon, gamma=1, match=match, prior=prior, iterations=iterations, primed=primed
    )
    request = timed.replace(gamma=(1 if timed.deadline else domain.agent.gamma) if gamma is None else gamma)
    name, shown = (
        domain.feature_set_name(features),
        read_demonstrations(domain, demonstrations, _Text(separator=separator).separator),
    )
    horizon = _horizon(request, shown)
    digest = hashlib.sha256(np.array(shown[:4]).tobytes()).hexdigest()[:16]
    arguments = request.model_dump() | {"horizon": horizon, "features": name, "demonstrations_fingerprint": digest}
    settings = run_settings("infer", domain, **arguments)
    folder = None if out is None else claim_folder(out, settings)

    evidence, counts, feature_set = {}, {}, domain.features(name)
    with freed_if_refused(folder):
        for index in np.unique(shown.environment).tolist():
            mdp, own = domain.environments[index], shown.environment == index
            time, row = shown.time[own] * request.deadline, shown.state[own] * mdp.n_actions + shown.action[own]
            taken = sparse.coo_array(
                (np.ones(len(row)), (time, row)), shape=(time.max() + 1, mdp.n_states * mdp.n_actions)
            )
            evidence[index] = Evidence(mdp, feature_set, index, taken, horizon, request.gamma, request.match)
            counts[index] = np.bincount(row, minlength=taken.shape[1]).reshape(mdp.n_states, mdp.n_actions)
        # On such short vectors BLAS's threads only spin, and could change the last bits.
        with threadpool_limits(1, "blas"):
            found = fit(list(evidence.values()), feature_set.names, request.prior, request.iterations)

    policies = {index: each.plan(found.weights).policy[0].copy() for index, each in evidence.items()}
    critic = critic_for(domain, name, found.weights, counts, policies, request.primed)
    inferred = Inferred(domain, critic, found, policies, counts, settings)
    if out is not None:
        inferred.save(out)
    return inferred


def _horizon(request: _Request, shown: Shown) -> int:
    if not request.deadline:
        if request.match == "features":
            raise InputError("Feature counts can be matched only over whole episodes: set deadline too.")
        return request.horizon or round(5 / max(1 - request.gamma, 5 / _FARTHEST))
    longest = int(shown.time.max()) + 1
    horizon = request.horizon or longest
    if horizon < longest:
        raise InputError(f"A demonstration has {longest:,} steps, which is past the deadline of {horizon:,}.")
    if request.match == "features" and (~shown.continues & ~shown.may_end & (shown.time + 1 < horizon)).any():
        raise InputError("To match feature counts, each demonstration must end an episode or last until the deadline.")
    return horizon
