"""How kernels are compiled, cached and called."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels never allocate, so they run without reference counting, which would otherwise cost two
# atomic operations per array on every inner call.
_OPTIONS = {"_nrt": False, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_COMPILED_PACKAGES = ("kernels", "index", "neighbors", "scores", "features", "novelty")


def record(**fields: Any) -> np.dtype[Any]:
    """A structured dtype whose fields read as attributes, compiled or not."""
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))


def _compiled(function: Function, **options: Any) -> Function:
    if numba.config.DISABLE_JIT:
        return function
    dispatcher = numba.njit(function, no_cpython_wrapper=True, **_OPTIONS, **options)
    # numba would compile it again for every constant and every width of integer that is passed.
    resolve = dispatcher.get_call_template
    dispatcher.get_call_template = lambda kinds, named: resolve(tuple(map(_general, kinds)), named)
    return cast(Function, dispatcher)


def _general(kind: Any) -> Any:
    return numba.int64 if isinstance(kind, numba.types.Integer) else numba.types.unliteral(kind)


def inner(function: Function) -> Function:
    """Compile a function that only other kernels call."""
    return _compiled(function)


def inline(function: Function) -> Function:
    """As `inner`, for a function so small and hot that passing its arrays would dominate."""
    return _compiled(function, forceinline=True)


def summing(function: Function) -> Function:
    """As `inline`, and sums may be reordered so that they vectorise. NaN and inf stay honest."""
    return _compiled(function, forceinline=True, fastmath={"reassoc", "contract"})


def slicing(function: Function) -> Function:
    """As `inline`, for a function that returns part of an array."""
    return _compiled(function, inline="always")


def _prefetch(_: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.gep(builder.bitcast(data, cgutils.voidptr_t), [arguments[1]])
        flags = [cgutils.int32_t(flag) for flag in (0, 3, 1)]  # to read, into every cache, as data
        kind = cgutils.ir.FunctionType(cgutils.ir.VoidType(), [v.type for v in (address, *flags)])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, *flags])

    return numba.void(array, numba.intp), generate


# Asks the processor for the cache line so many bytes into an array. Any offset is harmless.
prefetch: Callable[[Array, int], None] = (
    (lambda array, offset: None) if numba.config.DISABLE_JIT else intrinsic(_prefetch)
)


def entry(function: Function) -> Function:
    """Compile a function that Python calls, always with the types of its first call.

    Later calls skip numba's type dispatch, which costs as much as a small kernel. So arrays must be
    C-contiguous, writable and of one dtype: pass only arrays that the library made.
    """
    if numba.config.DISABLE_JIT:
        return function
    dispatcher = numba.njit(function, **_OPTIONS)
    with contextlib.suppress(RuntimeError):  # Nowhere to write: compile once per process.
        dispatcher._cache = _Cache(function)

    def compile_and_call(*arguments: Any) -> Any:
        compiled = dispatcher.compile(tuple(map(numba.typeof, arguments)))
        # Retargeting the partial, as unpickling does, leaves no Python frame in later calls.
        kernel.__setstate__((compiled, (), {}, vars(kernel)))
        return compiled(*arguments)

    kernel: Any = functools.update_wrapper(functools.partial(compile_and_call), function)
    return cast(Function, kernel)


@functools.cache
def _source_digest() -> str:
    root, digest = Path(__file__).parent.parent, hashlib.sha256()
    digest.update(b"checked" if numba.config.BOUNDSCHECK else b"")  # numba's key leaves this out.
    for package in _COMPILED_PACKAGES:
        for path in sorted((root / package).glob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """numba watches only a function's own file, but kernels inline helpers from other files."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = caching.IndexDataCacheFile(
            self._cache_path, self._impl.filename_base, _source_digest()
        )
