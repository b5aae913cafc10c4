"""Deep Q-learning (Mnih et al. 2015). Its equations are in `kernels/simulators/dqn.py`."""

from typing import Annotated, Self

from pydantic import Field

from fastcritic._support.validation import Chance, Whole
from fastcritic.agents.approximate import NetworkLearner, Size
from fastcritic.agents.schedules import Alpha


class DQN(NetworkLearner):
    """DQN with the defaults of Stable-Baselines3: a ReLU network, a target network, uniform replay and the Huber loss.

    Attributes:
        learning_rate: Adam's, or a schedule.
        net_arch: The widths of the hidden layers.
        norm_obs: Standardize observations, as `VecNormalize` does.
        norm_reward: Scale rewards, likewise.
        buffer_size: How many of the latest steps can be replayed.
        learning_starts: The steps of uniform actions before any training.
        batch_size: The steps in a minibatch.
        train_freq: The steps between rounds of training.
        gradient_steps: The minibatches in a round.
        target_update_interval: The steps between updates of the target network.
        tau: How far each of those moves it.
        exploration_fraction: The share of a lifetime over which epsilon falls.
        exploration_initial_eps: Where it begins.
        exploration_final_eps: Where it ends.
        max_grad_norm: The gradient is clipped to this.
    """

    name: str = "dqn"
    learning_rate: Alpha = 1e-4
    buffer_size: Size = 1_000_000
    learning_starts: Annotated[Whole, Field(ge=0, le=10**12)] = 100
    batch_size: Size = 32
    train_freq: Size = 4
    gradient_steps: Size = 1
    target_update_interval: Size = 10_000
    tau: Chance = 1.0
    exploration_fraction: Chance = 0.1
    exploration_initial_eps: Chance = 1.0
    exploration_final_eps: Chance = 0.05
    max_grad_norm: float = Field(default=10.0, gt=0)

    def hastened(self, factor: int) -> Self:
        spans = {name: -(-getattr(self, name) // factor) for name in ("target_update_interval", "learning_starts")}
        return super().hastened(factor).replace(**spans)

    @property
    def updates(self) -> int:
        return 100 + (self.batch_size + 8) * self.gradient_steps * self.n_weights // (60 * self.train_freq)
