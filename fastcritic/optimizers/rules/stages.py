"""The stages of a search for rules: growing rewards, fitting and shortening the best, and proving one."""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from fastcritic.optimizers.rules import safety
from fastcritic.optimizers.rules.selection import Ranked, best_of_each_form, key_of, next_generation, race, refitted
from fastcritic.optimizers.rules.terms import FITNESS, Reward
from fastcritic.optimizers.rules.trials import OWN, Trials
from fastcritic.optimizers.rules.variation import Variation

_GENERATIONS, _FEWEST_GENERATIONS = 90, 4  # for a whole budget, and for a stage
_GENERATION = 400, 2_500  # lifetimes in one
_RAMP = 3  # how many times as large the last generation of a stage is as its first, since the gains get finer
_CHECKED_EVERY = 4  # generations
_MOST_PROOF = 12_000  # lifetimes, to look for harm in one reward
_PRICE = 0.003  # of the whole gain, which a rule must earn


class Stages:
    """Each stage spends a budget of lifetimes, and yields the best reward whenever that may have changed."""

    def __init__(self, trials: Trials, variation: Variation, generations: int | None) -> None:
        self.trials, self.variation, self.search = trials, variation, trials.search
        self.generations_left = generations or math.inf
        self.generation = float(np.clip(self.search.left / _GENERATIONS, *_GENERATION))
        self.pool: list[Reward] = []
        self.leaders: list[Reward] = []  # the latest first
        self._farmed: set[frozenset[tuple[str, float]]] = set()
        self._own_merit = 0.0

    def measure_own(self, budget: float) -> Ranked:
        """Score the task's own reward, below which no learner should fall."""
        trials = self.trials
        two_rounds = 2 * self.search.domain.round_size * trials.length / trials.shares.min()  # for every learner
        scores = trials.scores([OWN], max(budget, min(two_rounds, 0.05 * self.search.left)))
        lower_ends = [each.mean() - 2 * each.std() / math.sqrt(each.size) for each in scores.by_learner]
        trials.own = np.nan_to_num(lower_ends, nan=-np.inf)
        self._own_merit = float(trials.merit(scores, [OWN])[0])
        return Ranked(OWN, self._own_merit)

    def grown(self, budget: float, allows: Callable[[Reward], bool] = lambda _: True) -> Iterator[Ranked]:
        """Generations of small changes to the `pool`, of those that `allows` passes."""
        trials, search, end = self.trials, self.search, self.search.left - budget
        smallest = 12 * trials.cost(0)
        count = int(
            min(
                max(budget / self.generation / trials.length, min(_FEWEST_GENERATIONS, budget // smallest)),
                self.generations_left,
            )
        )
        for left in range(count, 0, -1):
            weights = np.linspace(1, _RAMP, count)[-left:]
            if (each := (search.left - end) * weights[0] / weights.sum()) < smallest / 2:
                continue
            self.generations_left -= 1
            ranked = next_generation(
                trials,
                self.variation,
                self.pool,
                each,
                lambda child: key_of(child) not in self._farmed and allows(child),
            )
            best = best_of_each_form(ranked)
            if (count - left) % _CHECKED_EVERY == _CHECKED_EVERY - 1:
                best = self._without_farmed(best, each / 2) or self._without_farmed(
                    best_of_each_form(ranked, 15)[5:], each / 2
                )
            if not best:
                self.pool = [self._last_sound()]
                continue
            self.pool = [each.reward for each in best]
            self.leaders.insert(0, self.pool[0])
            if math.isfinite(gain := best[0].merit - self._own_merit):
                trials.price = _PRICE * abs(gain)
            yield best[0]
        self.leaders[:0] = self.pool

    def _last_sound(self) -> Reward:
        """The latest leader whose rules are not those of a reward that is farmed."""
        suspect = {frozenset(dict(key)) for key in self._farmed}
        return next((each for each in self.leaders if frozenset(each) not in suspect), self.pool[0])

    def _without_farmed(self, ranked: list[Ranked], budget: float) -> list[Ranked]:
        budget = min(budget, self.search.left)
        if not ranked or (lifetimes := min(int(budget / safety.farming_cost(self.trials, len(ranked), 1)), 4)) < 2:
            return ranked
        passed = safety.unfarmed(self.trials, [each.reward for each in ranked], lifetimes)
        self._farmed.update(key_of(each.reward) for each, is_sound in zip(ranked, passed, strict=True) if not is_sound)
        return [each for each, is_sound in zip(ranked, passed, strict=True) if is_sound]

    def fitted(self, budget: float) -> Iterator[Ranked]:
        """Fit the leader's weights. The fit then competes with it."""
        if fits := list(refitted(self.trials, self.leaders[0], budget)) if self.leaders else []:
            self.leaders[:0] = [each.reward for each in fits[:-3:-1]]
            self.pool.insert(0, fits[-1].reward)
            # One generation has too few lifetimes to say how good the fit is.
            yield Ranked(fits[-1].reward, statistics.fmean(each.merit for each in fits[len(fits) // 2 :]))

    def shortened(self, budget: float) -> Iterator[Ranked]:
        """The best reward of each smaller size: the least useful rule goes, and the others are fitted again."""
        reward = self.leaders[0] if self.leaders else OWN
        each = budget / max(len(reward) - 1, 1)
        while len(reward) > 1:
            without = [
                {rule: weight for rule, weight in reward.items() if rule != gone} for gone in reward if gone != FITNESS
            ]
            earlier = [leader for leader in self.leaders if len(leader) == len(reward) - 1][:2]
            best = race(self.trials, [*without, *earlier], each / 3)[0]
            *_, fit = best, *refitted(self.trials, best.reward, each / 2)
            if fit.reward != best.reward and len(fit.reward) == len(best.reward):
                best = race(self.trials, [best.reward, fit.reward], each / 6)[0]
            reward = best.reward
            yield best

    def proved(
        self, others: Sequence[Reward], budget: float, accepts: Callable[[Reward, int], bool] | None = None
    ) -> Ranked | None:
        """The best of the leaders and of some others that harms no learner and is not farmed. `accepts` is a repair's
        further test, which is given a number of lifetimes."""
        trials, search, end = self.trials, self.search, self.search.left - budget
        older = self.leaders[7 :: max(len(self.leaders) // 3, 1)]
        distinct = {
            key_of(each): each for each in [*self.leaders[:7], *others, *older] if key_of(each) not in self._farmed
        }
        candidates, n_learners = race(trials, list(distinct.values()), 0.2 * budget), len(trials.learners)
        while candidates:
            reward, left = (candidate := candidates.pop(0)).reward, search.left - end
            long = search.sample_size(np.clip(left / 12 / safety.farming_cost(trials, 1, 1), 2, 48))
            farming = safety.farming_cost(trials, 1, long)
            usual = float(np.clip((left - farming) / 2, 8 * n_learners, _MOST_PROOF))
            if farming + usual > search.left:
                break
            if not safety.unfarmed(trials, [reward], long)[0]:
                continue
            harm = safety.harm(trials, reward, usual)
            if not harm and (accepts is None or accepts(reward, int(usual / n_learners))):
                return candidate
            if harm == "collapse" and accepts is None:
                # The other leaders are much like this one. A smaller reward moves a policy in smaller steps.
                halved = trials.terms.tidy({rule: weight / 2 for rule, weight in reward.items()})
                if halved != reward:
                    candidates[:0] = race(trials, [halved], usual / 40)
        return None
