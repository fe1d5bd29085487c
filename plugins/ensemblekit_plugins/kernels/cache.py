"""Machine code on disk, in place of numba's own cache.

numba watches only a function's own file, shares one index between racing processes, and fails
where nothing is writable. Here an entry is one self-checking file, named after everything that
its code depends on and moved into place whole. Without a writable folder, kernels just compile.
"""

import contextlib
import functools
import hashlib
import logging
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core import compiler, serialize

_DIGEST_SIZE = hashlib.sha256().digest_size

_log = logging.getLogger("ensemblekit")


def cache_folder() -> Path:
    chosen = os.environ.get("ENSEMBLEKIT_CACHE_DIR") or os.environ.get("NUMBA_CACHE_DIR")
    return Path(chosen or platformdirs.user_cache_dir("ensemblekit"))


@functools.cache
def _sources_digest() -> str:
    """Covers the toolchain and every file that mentions this package, and so may hold kernels."""
    toolchain = (sys.version, numba.__version__, np.__version__, numba.config.BOUNDSCHECK)
    digest = hashlib.sha256(repr(toolchain).encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source = path.read_bytes()
        if __package__.encode() in source or path.parent == Path(__file__).parent:
            digest.update(source)
    return digest.hexdigest()[:16]


@functools.cache
def _announce_compilation() -> None:
    _log.warning(
        "Compiling ensemblekit's kernels for this CPU. That takes a few seconds, once; "
        "`ensemblekit warmup` does it in advance."
    )


class KernelCache:
    """The interface that numba's dispatcher expects of a cache."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"

    def _path(self, signature: Any, codegen: Any) -> Path:
        variant = hashlib.sha256(repr((signature, codegen.magic_tuple())).encode()).hexdigest()
        return cache_folder() / _sources_digest() / f"{self._name}-{variant[:16]}"

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        with contextlib.suppress(OSError):
            content = self._path(signature, target_context.codegen()).read_bytes()
            digest, payload = content[:_DIGEST_SIZE], content[_DIGEST_SIZE:]
            if hashlib.sha256(payload).digest() == digest:
                return compiler.CompileResult._rebuild(target_context, *pickle.loads(payload))
        _announce_compilation()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        path = self._path(signature, compiled.codegen)
        payload = serialize.dumps(compiled._reduce())
        draft = path.with_name(uuid.uuid4().hex)
        with contextlib.suppress(OSError):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft.write_bytes(hashlib.sha256(payload).digest() + payload)
            draft.replace(path)
