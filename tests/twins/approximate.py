"""The learners without a table, in plain float64. The networks' gradients are finite differences of their losses."""

import collections
import math

import numpy as np


def uniforms(counter):
    """SplitMix64, in Python's integers."""
    while True:
        word = counter = (counter + 0x9E3779B97F4A7C15) % 2**64
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            word = (word ^ word >> shift) * factor % 2**64
        yield ((word ^ word >> 31) >> 33) / 2**31


def tile_sarsa(agent, domain, steps, draws):
    """Follows a trajectory, checking each choice. Returns Q of a state, as a function."""
    weights, traces = collections.defaultdict(lambda: agent.initial_q / agent.tilings), {}
    (low, high), n_actions = np.transpose([*domain.variables.values()]), len(domain.actions)

    def tiles(state):
        place = np.clip((state - low) / (high - low) * agent.tiles, 0, agent.tiles - 2**-10)
        shifts = np.outer(range(agent.tilings), 2 * np.arange(len(low)) + 1) % agent.tilings / agent.tilings
        return [(tiling, *tile) for tiling, tile in enumerate((place + shifts).astype(int).tolist())]

    def q(state):
        return np.array([sum(weights[tile, action] for tile in tiles(state)) for action in range(n_actions)])

    def options(state):
        if (draw := next(draws)) < agent.epsilon:
            return [int(draw / agent.epsilon * n_actions)]
        return np.flatnonzero(q(state) > q(state).max() - 1e-4)

    states, following = (steps[[side + name for name in domain.variables]].to_numpy() for side in ("", "next."))
    allowed = None
    for at, step in enumerate(steps.to_dict("records")):
        assert step["action"] in (options(states[at]) if allowed is None else allowed)
        allowed = options(following[at])
        ahead = 0 if step["terminated"] else q(following[at])[allowed].max()
        error = step["critic reward"] + agent.gamma * ahead - q(states[at])[step["action"]]
        traces |= {(tile, step["action"]): 1.0 for tile in tiles(states[at])}
        for key, trace in traces.items():
            weights[key] += agent.alpha / agent.tilings * error * trace
        traces = {key: trace * agent.gamma * agent.trace_decay for key, trace in traces.items() if trace > 1e-9}
        if step["episode ended"]:
            traces, allowed = {}, None
    return q


class Moments:
    def __init__(self, is_on):
        self.is_on, self.count, self.total, self.squares = is_on, 1e-4, 0.0, 1e-4

    def add(self, value):
        self.count, self.total, self.squares = self.count + 1, self.total + value, self.squares + value * value

    def scaled(self, value, centred=True):
        mean = self.total / self.count
        deviation = np.sqrt(self.squares / self.count - mean * mean + 1e-8)
        return np.clip((value - centred * mean) / deviation, -10, 10) if self.is_on else value


class Trainer:
    """Weights, Adam, and an environment whose observations and returns are counted."""

    def __init__(self, agent, weights, env, seed):
        self.agent, self.env, self.weights = agent, env, [np.array(each, float) for each in weights]
        self.moments, self.updates = [[0 * each, 0 * each] for each in self.weights], 0
        self.seen, self.paid, self.returned = Moments(agent.norm_obs), Moments(agent.norm_reward), 0.0
        self.observation = env.reset(seed=seed)[0].astype(float)
        self.seen.add(self.observation)

    def step(self, action):
        following, reward, terminated, truncated, _ = self.env.step(action)
        self.observation = (self.env.reset()[0] if terminated or truncated else following).astype(float)
        self.seen.add(self.observation)
        self.paid.add(returned := self.agent.gamma * self.returned + reward)
        self.returned = 0.0 if terminated or truncated else returned
        return following.astype(float), float(reward), terminated, truncated

    def descend(self, loss, epsilon):
        self.gradient = [np.zeros_like(each) for each in self.weights]
        for weights, slopes in zip(self.weights, self.gradient, strict=True):
            for at in np.ndindex(weights.shape):
                kept, sides = weights[at], []
                for weights[at] in (kept + 1e-6, kept - 1e-6):
                    sides.append(loss())
                weights[at], slopes[at] = kept, (sides[0] - sides[1]) / 2e-6
        norm = math.sqrt(sum((each**2).sum() for each in self.gradient))
        scale, self.updates = min(1, self.agent.max_grad_norm / (norm + 1e-6)), self.updates + 1
        for weights, slopes, moments in zip(self.weights, self.gradient, self.moments, strict=True):
            moments[:] = 0.9 * moments[0] + 0.1 * scale * slopes, 0.999 * moments[1] + 0.001 * (scale * slopes) ** 2
            mean, square = moments[0] / (1 - 0.9**self.updates), moments[1] / (1 - 0.999**self.updates)
            weights -= self.agent.learning_rate * mean / (np.sqrt(square) + epsilon)


def network(weights, inputs, activation=np.tanh):
    for matrix, bias in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        inputs = activation(inputs @ matrix + bias)
    return inputs @ weights[-2] + weights[-1]


class Ppo(Trainer):
    """Its weights are the policy's, the values', and last the logarithms of any deviations."""

    def values(self, observations):
        return network(self.weights[len(self.weights) // 2 : -1], observations)[..., 0]

    def policy(self, observations):
        return network(self.weights[: len(self.weights) // 2], observations)

    def log_chances_and_entropy(self, observations, actions):
        outputs, log_std = self.policy(observations), self.weights[-1]
        if len(log_std):
            return (-0.5 * ((actions - outputs) / np.exp(log_std)) ** 2 - log_std).sum(axis=1), log_std.sum()
        logs = outputs - np.log(np.exp(outputs).sum(axis=1, keepdims=True))
        return logs[range(len(logs)), actions], -(np.exp(logs) * logs).sum(axis=1).mean()

    def collect(self, noise):
        for draw in noise:
            outputs, space = self.policy(seen := self.seen.scaled(self.observation)), self.env.action_space
            if len(self.weights[-1]):
                taken = np.clip(action := outputs + np.exp(self.weights[-1]) * draw, space.low, space.high)
            else:
                taken = action = int(np.searchsorted(np.cumsum(np.exp(outputs) / np.exp(outputs).sum()), draw[0]))
            following, reward, terminated, truncated = self.step(taken)
            ahead = 0 if terminated else self.values(self.seen.scaled(following))
            yield seen, action, self.paid.scaled(reward, False) + self.agent.gamma * ahead, terminated or truncated

    def live(self, noise, order):
        agent = self.agent
        seen, actions, targets, ended = map(np.array, zip(*self.collect(noise), strict=True))
        values, (old, _) = self.values(seen), self.log_chances_and_entropy(seen, actions)
        advantages = targets - values
        for at in reversed(range(len(seen) - 1)):
            advantages[at] += agent.gamma * agent.gae_lambda * (not ended[at]) * advantages[at + 1]

        def loss(own):
            logs, entropy = self.log_chances_and_entropy(seen[own], actions[own])
            ratio, gain = np.exp(logs - old[own]), advantages[own]
            gain = (gain - gain.mean()) / (gain.std(ddof=1) + 1e-8)
            clipped = np.minimum(gain * ratio, gain * ratio.clip(1 - agent.clip_range, 1 + agent.clip_range))
            error = ((self.values(seen[own]) - (advantages + values)[own]) ** 2).mean()
            return -clipped.mean() - agent.ent_coef * entropy + agent.vf_coef * error

        for epoch in order.reshape(agent.n_epochs, -1):
            for first in range(0, len(epoch), agent.batch_size):
                self.descend(lambda own=epoch[first : first + agent.batch_size]: loss(own), 1e-5)


class Dqn(Trainer):
    def q(self, weights, observations):
        return network(weights, self.seen.scaled(observations), lambda sums: np.maximum(sums, 0))

    def live(self, steps, lifetime, draws):
        agent, target, buffer = self.agent, [each.copy() for each in self.weights], {}
        for taken in range(1, steps + 1):
            ends = agent.exploration_initial_eps, agent.exploration_final_eps
            epsilon = np.interp(taken - 1, (0, agent.exploration_fraction * lifetime), ends)
            if next(draws) < epsilon or taken <= agent.learning_starts:
                action = np.argmax([next(draws) for _ in range(self.env.action_space.n)])
            else:
                action = self.q(self.weights, self.observation).argmax()
            buffer[(taken - 1) % agent.buffer_size] = self.observation, action, *self.step(action)[:3]
            if taken % agent.target_update_interval == 0:
                target = [old + agent.tau * (new - old) for old, new in zip(target, self.weights, strict=True)]
            if taken % agent.train_freq == 0 and taken > agent.learning_starts:
                self.train([buffer[int(next(draws) * len(buffer))] for _ in range(agent.batch_size)], target)

    def train(self, batch, target):
        before, actions, after, rewards, terminated = map(np.array, zip(*batch, strict=True))
        aims = self.paid.scaled(rewards, False) + self.agent.gamma * ~terminated * self.q(target, after).max(axis=1)

        def loss():
            errors = abs(self.q(self.weights, before)[range(len(batch)), actions] - aims)
            return np.where(errors < 1, errors**2 / 2, errors - 0.5).mean()

        self.descend(loss, 1e-8)
