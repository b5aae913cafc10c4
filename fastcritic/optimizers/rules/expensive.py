"""The search for rules in simulators, and with networks: that is, when lifetimes are expensive.

A smaller, hastier learner of the same kind screens many rewards in short lives. The learner that was asked for goes on
from the best of those, since the two rank rewards only roughly alike. Each reward gets one trial at first, and more
for as long as it stays among the best.
"""

import math
import statistics
from collections.abc import Iterator, Sequence

import numpy as np

from fastcritic._support.errors import InputError
from fastcritic.kernels.simulators.frame import LANES
from fastcritic.optimizers.rules import safety
from fastcritic.optimizers.rules.selection import Ranked, best_of_each_form, key_of, race
from fastcritic.optimizers.rules.terms import FITNESS, Reward
from fastcritic.optimizers.rules.trials import OWN, Trials
from fastcritic.optimizers.rules.variation import Variation
from fastcritic.optimizers.search import FALLBACK

_FEWEST = 20  # trials in a search
_SCREENING, _PROVING = 0.4, 0.14  # shares of the budget. Deciding takes the rest
_SCREENED_OFFSPRING, _OFFSPRING = 36, 12  # in a generation; a third as many leaders live again
_PRICE_OF_GAIN, _PRICE_OF_NOISE = 0.005, 0.15
_SCALES = (1.0, 0.3, 3.0)


class Archive:
    """Rewards, and the merit that each has shown in each of its trials."""

    def __init__(self, trials: Trials, variation: Variation) -> None:
        self.trials, self.variation = trials, variation
        lanes = 1 if trials.search.is_expensive else LANES
        self.at_once = len(trials.learners) * lanes  # which cost little more than one
        self._rewards: dict[frozenset[tuple[str, float]], tuple[Reward, list[float]]] = {}

    def add(self, rewards: Sequence[Reward], budget: float) -> None:
        """Give each reward one more trial under each learner, as far as a budget goes."""
        trials, distinct = self.trials, list({key_of(each): each for each in rewards}.values())
        if tried := distinct[: int(min(budget, trials.search.left) // trials.cost(self.at_once))]:
            for reward, merit in zip(tried, trials.merit(trials.scores(tried, self.at_once), tried), strict=True):
                self._rewards.setdefault(key_of(reward), (reward, []))[1].append(float(merit))

    @property
    def noise(self) -> float:
        """The standard deviation of one reward's merit between trials."""
        repeated = [merits for _, merits in self._rewards.values() if len(merits) > 1 and math.isfinite(sum(merits))]
        return math.sqrt(np.mean([np.var(merits, ddof=1) for merits in repeated])) if repeated else 0.0

    @property
    def price(self) -> float:
        """What a rule must earn. Without a part of the noise, rules that do nothing would stay by luck."""
        means = {key: statistics.fmean(merits) for key, (_, merits) in self._rewards.items()}
        gain = float(np.nan_to_num(max(means.values()) - means.get(key_of(OWN), math.nan), posinf=0))
        return _PRICE_OF_GAIN * gain + _PRICE_OF_NOISE * self.noise

    def ranked(self) -> list[Ranked]:
        """By their means, less a standard error and the price of their rules."""
        noise, price = self.noise, self.price
        entries = [(Ranked(reward, statistics.fmean(merits)), len(merits)) for reward, merits in self._rewards.values()]
        entries.sort(key=lambda each: noise / math.sqrt(each[1]) + price * len(each[0].reward) - each[0].merit)
        return [ranked for ranked, _ in entries]

    def evolved(self, budget: float, n_offspring: int, generations: float) -> Iterator[Ranked]:
        """The leader after each generation of changes to the best rewards."""
        search, end = self.trials.search, self.trials.search.left - budget
        while search.left - end >= 2 * self.trials.cost(self.at_once) and (generations := generations - 1) >= 0:
            ranked = self.ranked()
            parents = [each.reward for each in best_of_each_form(ranked, 12)]
            self.variation.promising = [term for reward in parents for term in reward.items() if term[0] != FITNESS]
            picks = np.minimum(search.random.geometric(0.3, 4 * n_offspring), len(parents)) - 1
            children = [self.variation.changed(parents[pick]) for pick in picks]
            new = [child for child in children if child and key_of(child) not in self._rewards][:n_offspring]
            self.add([*(each.reward for each in ranked[: n_offspring // 3]), *new], search.left - end)
            yield self.ranked()[0]


def designed_by_screening(
    trials: Trials, variation: Variation, start: Reward, generations: int | None
) -> Iterator[tuple[Ranked, str]]:
    """The stages of the search, each with its leader. The last is the answer."""
    search, budget, first = trials.search, trials.search.left, start or OWN
    decided = Archive(trials, variation)
    if budget < (fewest := _FEWEST * decided.at_once):
        raise InputError(f"The search for rules needs a budget of at least {fewest:,} lifetimes: raise it.")
    decided.add([OWN, first], math.inf)
    yield (unchanged := next(each for each in decided.ranked() if each.reward == first)), "start"

    screened = Archive(cheap := Trials(search.screening(_SCREENING * budget), trials.terms), variation)
    firsts = [first] if start else variation.first_rewards()
    firsts = [OWN, *firsts[:4], *(firsts[4 + at] for at in search.random.permutation(max(len(firsts) - 4, 0)))]
    screened.add(firsts, cheap.search.left / 2)
    for share in (2, 4):
        screened.add([each.reward for each in screened.ranked()[: len(firsts) // share]], cheap.search.left / 4)
    kept = min(4 * safety.farming_cost(cheap, 1, 2), cheap.search.left // 4)
    for ranked in screened.evolved(cheap.search.left - kept, _SCREENED_OFFSPRING, generations or math.inf):
        yield ranked, "screening"

    forms, tidy = [each.reward for each in best_of_each_form(screened.ranked(), 12)], trials.terms.tidy
    scaled = [tidy({rule: scale * each[rule] for rule in each}) for scale in _SCALES for each in forms]
    decided.add([*firsts[1:5], *scaled], 0.1 * budget)
    for ranked in decided.evolved(search.left - _PROVING * budget, _OFFSPRING, generations or math.inf):
        yield ranked, "deciding"
    best = _proved(decided, cheap, first)
    yield (best, "proved") if best else (unchanged, FALLBACK)


def _proved(archive: Archive, cheap: Trials, start: Reward) -> Ranked | None:
    """The best of the leaders and of some shorter rewards that beats the start on fresh lifetimes, and that the cheap
    learner does not farm in a long life."""
    trials, search, ranked = archive.trials, archive.trials.search, [each.reward for each in archive.ranked()]
    leaders, best, trials.price = ranked[:4], ranked[0], 2 * archive.price
    shorter: list[Reward] = [{rule: best[rule] for rule in best if rule != gone} for gone in best if gone != FITNESS]
    shorter += {len(each): each for each in reversed(ranked) if 1 < len(each) < len(best)}.values()
    distinct = {key_of(each): each for each in (*leaders, *shorter) if each and each != start}
    lifetimes = max(2, min(search.left // 12 // len(trials.learners), 24 * archive.at_once))
    for candidate in race(trials, list(distinct.values()), 0.6 * search.left):
        if 2 * lifetimes * len(trials.learners) > search.left:
            break
        can_check = safety.farming_cost(cheap, 1, 2) <= cheap.search.left
        if can_check and not safety.unfarmed(cheap, [candidate.reward], 2)[0]:
            continue
        if safety.gains_surely(trials, candidate.reward, start, lifetimes):
            return candidate
    return None
