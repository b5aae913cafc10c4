"""How many lifetimes make a group on this processor. The width changes no result."""

import functools


@functools.cache
def group_width() -> int:
    """16 where the code is compiled for 512-bit vectors, and otherwise 8, which LLVM splits if it must."""
    import llvmlite.binding
    import numba

    features = numba.config.CPU_FEATURES
    features = llvmlite.binding.get_host_cpu_features().flatten() if features is None else features
    return 16 if "+avx512f" in features.split(",") else 8
