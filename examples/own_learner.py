"""A plain-Python learner that knows nothing of fastcritic, trained in Gymnasium with and without a critic.

fastcritic optimize gym:FrozenLake8x8-v1 --out lake
python examples/own_learner.py FrozenLake8x8-v1 lake/critic.json
"""

import math
import random
import statistics
import sys

import gymnasium

import fastcritic as fc


def live(env, steps, seed, alpha=0.1, gamma=0.99, tau=0.01):
    """One lifetime of Expected SARSA under a softmax. Returns the environment's own rewards, by episode."""
    chance, actions = random.Random(seed), range(env.action_space.n)
    q = [[0.0 for _ in actions] for _ in range(env.observation_space.n)]

    def policy(state):
        weights = [math.exp((value - max(q[state])) / tau) for value in q[state]]
        return [weight / sum(weights) for weight in weights]

    state, _ = env.reset(seed=seed)
    returns = [0.0]
    for _ in range(steps):
        [action] = chance.choices(actions, policy(state))
        ahead, reward, terminated, truncated, info = env.step(action)
        expected = 0.0 if terminated else sum(p * value for p, value in zip(policy(ahead), q[ahead], strict=True))
        q[state][action] += alpha * (reward + gamma * expected - q[state][action])
        returns[-1] += info.get("fitness", reward)
        state = ahead
        if terminated or truncated:
            state, _ = env.reset()
            returns.append(0.0)
    return returns


def compare(identifier, critic, steps, lifetimes):
    """The score of each lifetime, under the environment's own reward and under the critic's."""
    domain = fc.domain(f"gym:{identifier}")
    score = sum if domain.objective == "total" else statistics.mean
    envs = {"own reward": gymnasium.make(identifier), "critic": fc.gym.CriticReward(gymnasium.make(identifier), critic)}
    steps, tau = steps or domain.steps, domain.agent.tau
    return {label: [score(live(env, steps, seed, tau=tau)) for seed in range(lifetimes)] for label, env in envs.items()}


if __name__ == "__main__":
    for label, scores in compare(sys.argv[1], sys.argv[2], steps=None, lifetimes=10).items():
        error = statistics.stdev(scores) / math.sqrt(len(scores))
        print(f"{label}: {statistics.mean(scores):.4g} (standard error {error:.2g})")
