"""Compile options, and what happens around a compilation, in one place.

Compiled code, with its helpers and constants, lives here, in `agents`, or in a folder `kernels` of another package.
"""

import functools
import hashlib
import re
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.extending import register_jitable

from fastcritic.kernels.cache import keep_on_disk

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: a lifetime must not depend on its lane, and a NaN must stay visible.
# No runtime: kernels allocate nothing, so counting references to arrays would be pure cost.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def inline(function: Function) -> Function:
    """Mark a helper of kernels, to be compiled into each that calls it.

    Args:
        function: The helper.

    Returns:
        The same function, which Python can still call on NumPy arrays.
    """
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def subroutine(function: Function) -> Function:
    """As `inline`, for a helper that is long or seldom called, and so may stay a call."""
    return register_jitable(**_OPTIONS)(function)


def spliced(function: Function) -> Function:
    """As `inline`, but pasted into its caller before any types are known. So its constants stay literals, and what it
    allocates lasts as long as the caller. Numba looks for these two attributes, as `inline="always"` sets them."""
    vars(function).update(py_func=function, targetoptions={"inline": "always"})
    return inline(function)


def kernel(function: Function, *variant: object, **options: bool) -> Function:
    """Compile `function` on its first call. `variant` is everything that it closes over."""
    # The cache knows a kernel by its name, so each variant and each state of the sources has its own.
    sources = [_sources_digest("kernels"), _sources_digest("agents")]
    if not function.__module__.startswith(f"{__package__}."):  # another package's, which may use any other's helpers
        sources.append(_sources_digest("**/kernels"))
    digest = hashlib.sha256(repr((variant, sources)).encode()).hexdigest()[:16]
    function.__qualname__ = f"{function.__name__}_{digest}"
    compiled = numba.njit(nogil=True, **_OPTIONS | options)(function)
    if not numba.config.DISABLE_JIT:
        keep_on_disk(compiled)
    return compiled


_called_by_address: list[Any] = []  # so that their code is never freed


def address_of(function: Callable[..., Any], signature: Any, *variant: object) -> int:
    """Compile a kernel now, and return the address at which it can be called as a C function."""
    _called_by_address.append(compiled := kernel(function, *variant, no_cfunc_wrapper=False, _nrt=True))
    compiled.compile(signature)  # type: ignore[attr-defined]
    result = compiled.overloads[signature.args]  # type: ignore[attr-defined]
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_cfunc_wrapper_name))


@functools.cache
def _sources_digest(folders: str) -> str:
    sources = sorted(Path(__file__).parents[1].glob(f"{folders}/**/*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def cause_of(error: Exception) -> str:
    """The innermost call that has no compiled form, out of pages of nested messages."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    calls = re.findall(r">>> (.+)", text)
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("Failed in")] or [repr(error)]
    return f"there is no {calls[-1]:.200}" if calls else f"{lines[0]:.200}"


class _HeldInterrupt:
    """While the main thread is inside this context, Ctrl-C is raised only by `check` and on leaving.

    Python would raise it anywhere. In one of llvmlite's callbacks or finalisers it is lost, or breaks the compilation.
    """

    def __init__(self) -> None:
        self._depth, self._is_pending = 0, False

    def _note(self, *_: object) -> None:
        self._is_pending = True

    def check(self) -> None:
        """For any thread, at a point where it is safe to stop."""
        if self._is_pending:
            raise KeyboardInterrupt

    def __enter__(self) -> None:
        if threading.current_thread() is threading.main_thread():
            if not self._depth and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
                signal.signal(signal.SIGINT, self._note)
            self._depth += 1

    def __exit__(self, *_: object) -> None:
        if threading.current_thread() is threading.main_thread():
            self._depth -= 1
            if not self._depth and signal.getsignal(signal.SIGINT) == self._note:
                try:
                    signal.signal(signal.SIGINT, signal.default_int_handler)
                    self.check()
                finally:
                    self._is_pending = False


held_interrupt = _HeldInterrupt()


class _Listener(event.Listener):
    """Calls one function at the start of each of Numba's events, and another at its end."""

    def __init__(self, start: Callable[[Any], object], end: Callable[[], object] = int) -> None:
        self._start, self._end = start, end

    def on_start(self, begun: Any) -> None:
        self._start(begun.data)

    def on_end(self, _: Any) -> None:
        self._end()


@functools.cache
def _explain_pause() -> None:
    """Once a process."""
    print("Compiling kernels for this machine (a few seconds; later runs reuse them)", file=sys.stderr)


def _note_compilation(data: Any) -> None:
    if data["dispatcher"].py_func.__module__.startswith("fastcritic."):
        _explain_pause()


event.register("numba:compile", _Listener(_note_compilation))
event.register("numba:run_pass", _Listener(lambda _: held_interrupt.check()))
# Numba also takes its compiler's lock to load from the cache.
event.register("numba:compiler_lock", _Listener(lambda _: held_interrupt.__enter__(), held_interrupt.__exit__))
