"""EPIC (Gleave et al. 2021) and STARC (Skalse et al. 2024): distances that ignore potential shaping and scale."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastcritic.critics import Critic
from fastcritic.domains import FiniteDomain, critic_rewards
from fastcritic.explanation.any_step import AnyStep, MeanRewards
from fastcritic.explanation.chains import MAX_GAMMA, Floats, World, tolerance_at

_CLOSE, _OPPOSED = 0.2, np.sqrt(2) + 0.1  # by STARC, under which unrelated rewards are sqrt(2) apart
_ROUNDING = 1e-9  # of the size of a reward: with less left after shaping is taken out, it is only shaping


class Distance(NamedTuple):
    """How far apart two rewards are.

    Attributes:
        epic: From 0 to 1. None if either reward is only a table, or is the same on every step but for shaping.
        starc: From 0 to 2. None if the domain is too large to solve.
        same: Whether they differ only by potential shaping and a positive scale.
    """

    epic: float | None
    starc: float | None
    same: bool

    @property
    def words(self) -> str:
        """What the distance says of the two."""
        if self.starc is None:
            return "unknown"
        if self.same:
            return "the same up to shaping and scale"
        return "close" if self.starc < _CLOSE else "opposed" if self.starc > _OPPOSED else "different"


class Distances:
    """The distances between some critics. Called with the positions of two, it gives theirs."""

    def __init__(self, domain: FiniteDomain, critics: Sequence[Critic], worlds: Sequence[World], gamma: float) -> None:
        used, count = min(gamma, MAX_GAMMA), len(critics)
        self._tolerance, self._known = tolerance_at(gamma), bool(worlds)
        if not worlds:
            return
        epic, starc, sizes = np.zeros((count, count)), np.zeros((count, count)), np.zeros(count)
        critics = [_of_size_one(domain, critic) for critic in critics]
        paid = [critic_rewards(domain, critic) for critic in critics]
        for world in worlds:
            mdp, any_step = world.mdp, AnyStep(domain, world, gamma)
            rewards = [by_kind[features.kinds[world.index]] for features, by_kind in paid]
            coverage = mdp.probability[world.outcomes] / mdp.probability[world.outcomes].sum()
            means = map(any_step.mean_rewards, critics, rewards)
            canonical = np.array([_canonical(world, *each, gamma) for each in zip(rewards, means, strict=True)])
            canonical -= (canonical @ coverage)[:, None]
            epic += world.share * (canonical * coverage) @ canonical.T
            advantages = np.array([world.advantages(each, used) for each in rewards])
            starc += world.share * advantages @ advantages.T / advantages.shape[1]
            sizes += world.share * np.array([each[world.outcomes] ** 2 @ coverage for each in rewards])
        self._epic, self._starc = (_apart(products, _ROUNDING**2 * sizes) for products in (epic, starc))
        flat = np.diag(epic) <= _ROUNDING**2 * sizes
        self._epic[flat], self._epic[:, flat] = np.nan, np.nan

    def __call__(self, first: int, second: int) -> Distance:
        if not self._known:
            return Distance(None, None, False)
        epic, starc = float(self._epic[first, second]) / 2, float(self._starc[first, second])  # sqrt((1 - rho) / 2)
        return Distance(None if np.isnan(epic) else epic, starc, starc <= self._tolerance)


def _of_size_one(domain: FiniteDomain, critic: Critic) -> Critic:
    """The critic, scaled so that the squares of its rewards neither overflow nor vanish."""
    size = float(abs(critic_rewards(domain, critic)[1]).max()) or 1.0
    return critic.model_copy(update={"weights": {name: weight / size for name, weight in critic.weights.items()}})


def _apart(products: Floats, least: Floats) -> Floats:
    """From vectors' inner products, their distances once each is scaled to norm 1. One within `least` of 0 stays 0."""
    squares = np.diag(products)
    scale = np.where(squares <= least, 0.0, 1 / np.sqrt(np.maximum(squares, 1e-300)))
    cosines = products * scale * scale[:, None]
    gaps = np.diag(cosines) + np.diag(cosines)[:, None] - 2 * cosines
    return np.sqrt(np.where(gaps < 1e-14, 0.0, np.minimum(gaps, 4)))


def _canonical(world: World, rewards: Floats, means: MeanRewards | None, gamma: float) -> Floats:
    """EPIC's R(s, a, s') + gamma m(s') - m(s) on the steps that can happen, less a constant. NaN if m is unknown."""
    mdp, own = world.mdp, world.outcomes
    if means is None:
        return np.full(len(own), np.nan)
    ahead = np.append(means.by_node, mdp.start[world.states] @ means.by_node)[world.ahead]
    ahead = np.where(mdp.terminated[own], means.at_end, ahead)
    return rewards[own] + gamma * ahead - means.by_node[world.node[mdp.state[own]]]
