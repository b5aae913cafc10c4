"""Compile options and the disk cache, in one place.

Compiled code, with its helpers and constants, lives here or in a folder `kernels` of another package.
"""

import contextlib
import functools
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: a lifetime must not depend on its lane, and a NaN must stay visible.
# No runtime: kernels allocate nothing, so counting references to arrays would be pure cost.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def inline(function: Function) -> Function:
    """Mark a helper of kernels. It stays a plain function, which Python can call on NumPy arrays."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def kernel(function: Function, *variant: object) -> Function:
    """Compile `function` on its first call. `variant` is everything that it closes over."""
    # Numba watches only the kernel's own file, and closures share one cache index that processes race to
    # write. A name for each variant and each state of the sources avoids both stale and mixed-up code.
    sources = [_sources_digest("kernels")]
    if not function.__module__.startswith(f"{__package__}."):  # another package's, which may use any other's helpers
        sources.append(_sources_digest("*/kernels"))
    digest = hashlib.sha256(repr((variant, sources)).encode()).hexdigest()[:16]
    function.__qualname__ = f"{function.__name__}_{digest}"
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    if not numba.config.DISABLE_JIT:
        with contextlib.suppress(RuntimeError):  # no folder is writable: compile in each process
            compiled.enable_caching()
    return compiled


@functools.cache
def _sources_digest(folders: str) -> str:
    sources = sorted(Path(__file__).parents[1].glob(f"{folders}/**/*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


class _CompileNotice(event.Listener):
    """Explains the pause of a first run, once a process."""

    said = False

    def on_start(self, compiling: Any) -> None:
        if not self.said and compiling.data["dispatcher"].py_func.__module__.startswith("fastcritic."):
            self.said = True
            print("Compiling kernels for this machine (a few seconds; later runs reuse them)", file=sys.stderr)

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
