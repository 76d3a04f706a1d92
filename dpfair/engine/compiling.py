"""The ``kernel`` decorator, which has Numba compile a function on first use and keep it in the user's cache folder."""

import hashlib
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core.caching import FunctionCache

_COMPILED_IN = [
    Path(__file__).parent / name for name in ("tile_passes.py", "operands.py", "compiling.py", "../clipping.py")
]
"""Numba notices only a change to a kernel's own file, but these files' code and constants are part of it too."""


class _ForgivingCache(FunctionCache):
    """A cache of compiled code that compiles again where Numba's own would fail on a damaged file or a full disk."""

    def _index_key(self, *arguments: Any) -> Any:
        sources = b"".join(file.read_bytes() for file in _COMPILED_IN)
        return super()._index_key(*arguments), hashlib.sha256(sources).hexdigest()

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:  # unpickling a damaged file raises nearly anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):  # a full disk, or a damaged index that could not be replaced
            super().save_overload(*arguments)


def part_of_kernel(function: Callable[..., Any]) -> Any:
    """Mark a function that only kernels call. It is compiled into each of them."""
    return numba.njit(function, inline="always")


def kernel(function: Callable[..., Any]) -> Any:
    # Sums may be reordered so that they vectorise, but NaN and infinity keep their meaning.
    compiled = numba.njit(
        function, fastmath={"reassoc", "contract", "nsz"}, error_model="numpy", nogil=True, no_cfunc_wrapper=True
    )
    chosen = numba.config.CACHE_DIR
    folder = Path(chosen or platformdirs.user_cache_path("dpfair") / "kernels")
    with suppress(OSError, RuntimeError):  # then it is compiled anew in each process
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()  # if it is not writable, Numba would turn to site-packages
        numba.config.CACHE_DIR = str(folder)
        compiled._cache = _ForgivingCache(function)
    numba.config.CACHE_DIR = chosen
    return compiled
