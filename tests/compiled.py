"""Calling kernels that only other kernels can."""

import numba


def exposed(kernel):
    return kernel if numba.config.DISABLE_JIT else numba.njit(lambda *given: kernel(*given))
