"""One value for each of several lifetimes, held in vector registers.

Kernels are written as scalar equations on these values. Compiled, a value is a portable LLVM vector, so
the speed does not hang on an auto-vectoriser. In plain Python it is a NumPy array with one entry a lane,
and the body of each primitive is the definition of what its compiled form does.
"""
