"""Q-learning, SARSA and an actor-critic in plain Python. They use nothing of fastcritic but its exports."""

import csv
import functools
import math
import random
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

GAMMA, ALPHA, EPSILON, ACTOR_CRITIC_STEP = 0.99, 0.5, 0.1, 0.1
Reward = Callable[[int, int, int, float, bool], float]
Outcome = tuple[int, float, bool]


class World:
    """One environment of an exported table. `states` and `actions` give the numbers of their names."""

    def __init__(
        self, table: Path, environment: int, states: list[str], actions: list[str], starts: list[int], limit: float
    ) -> None:
        self.outcomes: dict[tuple[int, int], list[Outcome]] = defaultdict(list)
        self.chances: dict[tuple[int, int], list[float]] = defaultdict(list)
        self.starts, self.limit, self.n_actions = starts, limit, len(actions)
        number = {name: at for at, name in enumerate(states)}
        with table.open(newline="") as file:
            for row in (row for row in csv.DictReader(file) if int(row["environment"]) == environment):
                pair = number[row["state"]], actions.index(row["action"])
                self.outcomes[pair].append(
                    (number[row["next_state"]], float(row["fitness"]), row["terminated"] == "True")
                )
                self.chances[pair].append(float(row["probability"]))


def _epsilon_greedy(values: list[float], chance: random.Random) -> int:
    if chance.random() < EPSILON:
        return chance.randrange(len(values))
    best = max(values)
    return chance.choice([action for action, value in enumerate(values) if value == best])


def _softmax(preferences: list[float]) -> list[float]:
    top = max(preferences)
    weights = [math.exp(each - top) for each in preferences]
    total = sum(weights)
    return [weight / total for weight in weights]


def live(learner: str, world: World, reward: Reward, steps: int, seed: int) -> float:
    """The total fitness of one lifetime."""
    chance, reward, total, age = random.Random(seed), functools.cache(reward), 0.0, 0
    table: dict[int, list[float]] = defaultdict(lambda: [0.0] * world.n_actions)  # Q, or the actor's preferences
    values: dict[int, float] = defaultdict(float)
    state, planned = chance.choice(world.starts), None
    for _ in range(steps):
        row = table[state]
        if learner == "actor-critic":
            [action] = chance.choices(range(len(row)), policy := _softmax(row))
        else:
            action = _epsilon_greedy(row, chance) if planned is None else planned
        [(ahead, fitness, ended)] = chance.choices(world.outcomes[state, action], world.chances[state, action])
        paid, discount = reward(state, action, ahead, fitness, ended), 0.0 if ended else GAMMA
        if learner == "actor-critic":
            error = paid + discount * values[ahead] - values[state]
            values[state] += ACTOR_CRITIC_STEP * error
            for other, share in enumerate(policy):
                row[other] += ACTOR_CRITIC_STEP * error * ((other == action) - share)
        else:
            planned = _epsilon_greedy(table[ahead], chance) if learner == "sarsa" else None
            target = max(table[ahead]) if planned is None else table[ahead][planned]
            row[action] += ALPHA * (paid + discount * target - row[action])
        state, total, age = ahead, total + fitness, age + 1
        if ended or age == world.limit:
            state, planned, age = chance.choice(world.starts), None, 0
    return total
