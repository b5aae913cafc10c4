"""One lifetime of any learner, with signals, in a world that may change. In float64."""

import math
from collections import defaultdict

import numpy as np
from scipy.stats import entropy

from tests.twins import draws
from tests.twins.lifetime import Life, _move, epsilon_greedy, first_q, softmax
from tests.twins.signals import Twin, move_of


def uniform(words):
    return next(words) // 2**8 / 2**24


class Learner:
    """`learn` updates the tables after a step, and returns the policy for the observation `following`."""

    def __init__(self, agent, q, words):
        self.agent, self.q, self.words = agent, q, words

    def update(self, cell, reward, terminated, value_ahead):
        target = reward + (0 if terminated else self.agent.gamma * value_ahead)
        self.q[cell] += self.agent.alpha * (target - self.q[cell])


class ExpectedSarsaTwin(Learner):
    def learn(self, now, step, arrival, reward, following):
        policy, ahead = softmax(self.q[following], self.agent.tau), self.q[step.ahead]
        self.update(step.cell, reward, step.terminated, softmax(ahead, self.agent.tau) @ ahead)
        return policy


class Watkins(Learner):
    def learn(self, now, step, arrival, reward, following):
        self.update(step.cell, reward, step.terminated, self.q[step.ahead].max())
        return greedy_policy_of(self.agent, self.q[following])


class Sarsa(Learner):
    """It looks at the word that will pick the next action, without spending it."""

    def learn(self, now, step, arrival, reward, following):
        policy = epsilon_greedy(self.q[following], self.agent.epsilon)
        chosen = draws.pick_next_action(epsilon_greedy(self.q[step.ahead], self.agent.epsilon), self.words.peek())
        self.update(step.cell, reward, step.terminated, self.q[step.ahead, chosen])
        return policy


class ActorCritic(Learner):
    def __init__(self, *given):
        super().__init__(*given)
        self.values = self.q.mean(axis=1)
        self.preferences = self.q - self.values[:, None]

    def learn(self, now, step, arrival, reward, following):
        agent, (here, action) = self.agent, step.cell
        error = reward + (0 if step.terminated else agent.gamma * self.values[step.ahead]) - self.values[here]
        self.values[here] += agent.alpha * error
        self.preferences[here] += (
            agent.eta * error * (np.eye(self.q.shape[1])[action] - softmax(self.preferences[here], 1))
        )
        self.q = self.values[:, None] + self.preferences
        return softmax(self.preferences[following], 1)


class Peekable:
    def __init__(self, words):
        self.words, self.coming = words, next(words)

    def peek(self):
        return self.coming

    def __next__(self):
        word, self.coming = self.coming, next(self.words)
        return word


def greedy_policy_of(agent, row):
    if agent.ties == "first":
        return agent.epsilon / len(row) + (1 - agent.epsilon) * np.eye(len(row))[row.argmax()]
    return epsilon_greedy(row, agent.epsilon)


class Dyna(Learner):
    def __init__(self, *given):
        super().__init__(*given)
        self.history = defaultdict(dict)  # observation -> action -> list of (arrival, reward, step)
        self.last_tried = defaultdict(int)

    def learn(self, now, step, arrival, reward, following):
        agent, plus = self.agent, self.agent.name == "dyna-q+"
        self.update(step.cell, reward, step.terminated, self.q[step.ahead].max())
        self.history[step.cell[0]].setdefault(step.cell[1], []).append((arrival, reward, step))
        self.last_tried[step.cell] = now + 1
        for _ in range(agent.planning_steps):
            source = list(self.history)[int(uniform(self.words) * len(self.history))]
            actions = range(self.q.shape[1]) if plus else list(self.history[source])
            action = actions[int(uniform(self.words) * len(actions))]
            paid, terminated, ahead = self.recall(self.history[source].get(action)) or (0, False, source)
            bonus = agent.kappa * math.sqrt(now + 1 - self.last_tried[source, action]) if plus else 0
            self.update((source, action), paid + bonus, terminated, self.q[ahead].max())
        return greedy_policy_of(agent, self.q[following])

    def recall(self, tries):
        if tries and self.agent.outcomes == "counts":
            first_seen = list(dict.fromkeys(arrival for arrival, _, _ in tries))
            in_line = sorted((arrival for arrival, _, _ in tries), key=first_seen.index, reverse=True)
            drawn = in_line[int(uniform(self.words) * len(in_line))]
            alike = [each for each in tries if each[0] == drawn]
            return np.mean([reward for _, reward, _ in alike]), alike[-1][2].terminated, alike[-1][2].ahead
        return tries and (tries[-1][1], tries[-1][2].terminated, tries[-1][2].ahead)


class DeltaPi(Learner):
    def __init__(self, *given):
        super().__init__(*given)
        self.x, self.delta, self.visited = np.zeros_like(self.q), np.zeros_like(self.q), np.zeros(self.q.shape, bool)

    def interest(self, own, best):
        agent = self.agent
        if not (self.visited[own] and self.visited[best]):
            return 1
        if abs(self.delta[own] - self.delta[best]) < agent.kappa:
            return -agent.penalty
        d = (self.q[best] - self.q[own]) / (self.delta[own] - self.delta[best])
        if agent.mode == "guarded" and (abs(self.delta[own]) < agent.kappa or d < 0):
            return -agent.penalty
        return math.exp(-(d**2) / agent.crossing_width) if abs(d) < agent.crossing_horizon else -agent.penalty

    def learn(self, now, step, arrival, reward, following):
        agent, cell, old = self.agent, step.cell, self.q[step.cell]
        best = draws.pick_action(epsilon_greedy(self.q[cell[0]], 0), next(self.words))
        interest = self.interest(cell, (cell[0], best))
        self.update(cell, reward, step.terminated, self.q[step.ahead].max())
        self.delta[cell], self.visited[cell] = self.q[cell] - old, True
        self.x[cell] += agent.explore_alpha * (interest + agent.explore_gamma * self.x[following].max() - self.x[cell])
        untried = ~self.visited[following]
        return epsilon_greedy(1.0 * untried if agent.mode == "guarded" and untried.any() else self.x[following], 0)


class Balance(Learner):
    def __init__(self, *given):
        super().__init__(*given)
        self.logits, self.tau = np.zeros_like(self.q), self.agent.tau
        self.mean_entropy, self.mean_reward = math.log(self.q.shape[1]), self.agent.low_reward

    def learn(self, now, step, arrival, reward, following):
        agent, here = self.agent, step.cell[0]
        self.update(step.cell, reward, step.terminated, softmax(self.logits[step.ahead], 1) @ self.q[step.ahead])
        policy = softmax(self.logits[here], 1)
        self.logits[here] += agent.eta * (self.q[here] - policy @ self.q[here] - self.tau * self.logits[here])
        self.mean_entropy += 0.05 * (entropy(policy) - self.mean_entropy)
        self.mean_reward += agent.reward_rate * (reward - self.mean_reward)
        share = np.interp(
            self.mean_reward, [agent.low_reward, agent.high_reward], [agent.high_entropy, agent.low_entropy]
        )
        self.tau = np.clip(
            self.tau * math.exp(agent.tau_rate * (share * math.log(len(policy)) - self.mean_entropy)), 1e-3, 5
        )
        return softmax(self.logits[following], 1)


LEARNERS = {
    "expected-sarsa": ExpectedSarsaTwin,
    "q-learning": Watkins,
    "sarsa": Sarsa,
    "actor-critic": ActorCritic,
    "dyna-q": Dyna,
    "dyna-q+": Dyna,
    "td-delta-pi": DeltaPi,
    "entropy-balance": Balance,
}


def live(cohort, index, environment, learners=LEARNERS, signal=Twin):
    """The life, and its signals: (step, signal)."""
    domain, born_in = cohort.domain, environment
    words, steps, values, age = Peekable(draws.words(cohort.seed, index)), [], [], 0
    learner = learners[cohort.agent.name](cohort.agent, first_q(cohort), words)
    twins, weights = [signal(domain, name) for name in cohort.signals], list(cohort.signals.values())
    state = draws.pick_start(domain.environments[environment], next(words))
    action = draws.pick_first_action(len(domain.actions), luck := next(words))
    for now in range(cohort.steps):
        if now in domain.changes:
            environment += len(domain.environments) // (len(domain.changes) + 1)
        mdp = domain.environments[environment]
        step, state = _move(mdp, cohort.features.kinds[environment], state, action, age + 1, luck)
        age, move = 0 if step.ends_episode else age + 1, move_of(domain, mdp, step.outcome)
        steps.append(step)
        values.append([twin(move) for twin in twins])
        reward = cohort.rewards[step.kind] + np.dot(values[-1], weights)
        policy = learner.learn(now, step, move.arrival, reward, mdp.observation[state])
        action = draws.pick_next_action(policy, luck := next(words))
    return Life(cohort, born_in, steps, learner.q), np.array(values)
