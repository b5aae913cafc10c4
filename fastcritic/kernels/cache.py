"""Compiled kernels on disk, one file each.

Numba's own cache has an index that processes race to write, trusts a damaged file, and reads no folder that it cannot
write. This one relies on three private names: a dispatcher's `_cache`, and a result's `_reduce` and `_rebuild`.
"""

import contextlib
import gzip
import hashlib
import os
import pickle
import sys
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.misc.appdirs import user_cache_dir

from fastcritic._support.files import replacing

_VERSIONS = (sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__)


def keep_on_disk(dispatcher: Any) -> None:
    """The function's qualified name must change whenever its code would."""
    dispatcher._cache = _DiskCache(dispatcher.py_func, dispatcher.targetoptions["_nrt"])


class _DiskCache(NullCache):
    def __init__(self, function: Any, needs_runtime: bool) -> None:
        self._needs_runtime = needs_runtime
        self._name = f"{function.__module__}.{function.__qualname__}"
        self._beside_source = Path(function.__code__.co_filename).with_name("__pycache__")

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        """Where an entry may lie, in order. Its name holds the target's system, processor and features."""
        digest = hashlib.sha256(repr((signature, codegen.magic_tuple(), _VERSIONS)).encode()).hexdigest()[:16]
        folders = [Path(numba.config.CACHE_DIR, "fastcritic")] if numba.config.CACHE_DIR else []
        if not folders or not os.access(self._beside_source, os.W_OK):  # a read-only image's cache always counts
            folders.append(self._beside_source)
        folders.append(Path(user_cache_dir("numba", appauthor=False), "fastcritic"))
        return [folder / f"{self._name}-{digest}.nbc" for folder in folders]

    def load_overload(self, signature: Any, context: Any) -> Any:
        if self._needs_runtime:  # otherwise this would only import all that Numba can compile, in a sixth of a second
            context.refresh()
        for path in self._paths(signature, context.codegen()):
            with contextlib.suppress(Exception):  # missing or damaged: gzip's checksum keeps bad code from LLVM
                return CompileResult._rebuild(context, *pickle.loads(gzip.decompress(path.read_bytes())))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.lifted or result.library.has_dynamic_globals:  # such code holds addresses in this process
            return
        content = gzip.compress(serialize.dumps(result._reduce()), compresslevel=1)
        for path in self._paths(signature, result.codegen):
            with contextlib.suppress(OSError):  # read-only or full
                with replacing(path) as scratch:
                    scratch.write_bytes(content)
                return
