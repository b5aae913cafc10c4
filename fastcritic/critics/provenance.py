"""Critic files hold no code. They name a user's signals and learner, each with a hash of its source."""

from collections.abc import Iterable, Mapping
from typing import Any

from fastcritic._support.errors import InputError
from fastcritic.agents import Agent
from fastcritic.kernels.codegen.digest import is_ours, source_digest
from fastcritic.kernels.codegen.parts import LEARNERS, SIGNALS


def _hash(key: str) -> str | None:
    """The hash of a user's signal or learner, or None if it is built in or not loaded."""
    kind, _, name = key.partition(" ")
    if kind == "signal" and name in SIGNALS and not is_ours(SIGNALS[name].function):
        return SIGNALS[name].digest
    if kind == "learner" and name in LEARNERS and not is_ours(LEARNERS[name].decide.function):
        rule = LEARNERS[name]
        others = (f", {part!r}" for part in (rule.prepare, rule.td_error) if not is_ours(part.function))
        # Critic files hold the hash of this text.
        return source_digest(f"Rule(appraise={rule.appraise!r}, decide={rule.decide!r}{''.join(others)})")
    return None


def hashes(signals: Iterable[str], agent: Agent | None) -> dict[str, str]:
    """The hash of each of these that is a user's code, under a key such as "signal NAME" or "learner NAME"."""
    keys = [f"signal {name.partition('(')[0]}" for name in signals] + ([f"learner {agent.name}"] if agent else [])
    return {key: found for key in keys if (found := _hash(key))}


def record(signals: Iterable[str], agent: Agent | None) -> dict[str, dict[str, str]]:
    """The `plugins` entry of a file, or nothing if no user's code is involved."""
    found = hashes(signals, agent)
    return {"plugins": found} if found else {}


def check(recorded: Any) -> None:
    """Refuse a file's `plugins` entry unless all that it names is loaded and unchanged."""
    if not isinstance(recorded, Mapping):
        raise InputError("plugins should map names to hashes.")
    for key, expected in recorded.items():
        if (found := _hash(str(key))) is None:
            raise InputError(f"It uses the {key}, which is not loaded: pass --plugin FILE, or import it first.")
        if found != expected:
            raise InputError(
                f"The {key} has changed since it was saved. To use it as it is now, make its hash under "
                f'"plugins" "{found}".'
            )
