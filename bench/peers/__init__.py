"""The race against the peers. It loads on first use, so that a peer's process imports nothing of fastcritic."""

import importlib
from typing import Any


def __getattr__(name: str) -> Any:
    if name not in ("run", "shown", "draw"):
        raise AttributeError(name)
    return getattr(importlib.import_module(f"{__name__}.race"), name)
