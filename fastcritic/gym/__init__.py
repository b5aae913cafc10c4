"""Domains and critics in Gymnasium. Importing this registers each built-in domain as `fastcritic/NAME-v0`."""

from fastcritic.domains import BUILT_IN
from fastcritic.domains.loaders.gym_env import import_gymnasium

import_gymnasium()  # says how to install it

from fastcritic.gym.env import DomainEnv, make, register  # noqa: E402
from fastcritic.gym.wrapper import CriticReward  # noqa: E402

__all__ = ["CriticReward", "DomainEnv", "make", "register"]

register(None, "fastcritic/Domain-v0")
for _name in BUILT_IN:
    register(_name, f"fastcritic/{_name}-v0")
