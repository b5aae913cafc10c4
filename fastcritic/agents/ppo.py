"""Proximal policy optimization (Schulman et al. 2017). Its equations are in `kernels/simulators/ppo.py`."""

from typing import Annotated, ClassVar, Self

from pydantic import Field

from fastcritic._support.validation import Chance, Whole
from fastcritic.agents.approximate import NetworkLearner, Size
from fastcritic.agents.schedules import Alpha


class PPO(NetworkLearner):
    """PPO on one environment, with the defaults of Stable-Baselines3: tanh networks for the policy and for values.

    Attributes:
        learning_rate: Adam's, or a schedule.
        net_arch: The widths of each network's hidden layers.
        norm_obs: Standardize observations, as `VecNormalize` does.
        norm_reward: Scale rewards, likewise.
        n_steps: The steps in a rollout.
        batch_size: The steps in a minibatch.
        n_epochs: The passes over each rollout.
        gae_lambda: That of generalized advantage estimation.
        clip_range: How far from 1 the ratio of an action's chances may gain by moving.
        normalize_advantage: Standardize each minibatch's advantages.
        ent_coef: The weight of the policy's entropy.
        vf_coef: The weight of the values' squared error.
        max_grad_norm: The gradient is clipped to this.
    """

    _haste: ClassVar[float] = 2.5  # for half the epochs, and half the width
    name: str = "ppo"
    learning_rate: Alpha = 3e-4
    n_steps: Size = 2048
    batch_size: Size = 64
    n_epochs: Annotated[Whole, Field(ge=1, le=1000)] = 10
    gae_lambda: Chance = 0.95
    clip_range: float = Field(default=0.2, gt=0)
    normalize_advantage: bool = True
    ent_coef: float = 0.0
    vf_coef: float = Field(default=0.5, ge=0)
    max_grad_norm: float = Field(default=0.5, gt=0)

    def hastened(self, factor: int) -> Self:
        n_steps = max(self.n_steps // factor, min(self.n_steps, self.batch_size))
        return super().hastened(factor).replace(n_steps=n_steps, n_epochs=-(-self.n_epochs // 2))

    @property
    def updates(self) -> int:
        return 100 + self.n_epochs * self.n_weights // 30
