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
import re
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core import compiler, serialize

_COMPILED = re.compile(rb"\.kernels\b|import kernels|numba|Compiled into kernels")
_DIGEST_SIZE = hashlib.sha256().digest_size

_log = logging.getLogger("ensemblekit")


def cache_folder() -> Path:
    chosen = os.environ.get("ENSEMBLEKIT_CACHE_DIR") or os.environ.get("NUMBA_CACHE_DIR")
    return Path(chosen or platformdirs.user_cache_dir("ensemblekit"))


@functools.cache
def _sources_digest(package: str) -> str:
    """Covers the toolchain, and each file of a package that holds kernels or their constants."""
    toolchain = (sys.version, numba.__version__, np.__version__, numba.config.BOUNDSCHECK)
    digest = hashlib.sha256(repr(toolchain).encode())
    for path in sorted(_source_files(package) | _source_files(__package__)):
        source = path.read_bytes()
        if _COMPILED.search(source):
            digest.update(source)
    return digest.hexdigest()[:16]


def _source_files(name: str) -> set[Path]:
    about = vars(sys.modules[name]) if name in sys.modules else {}
    if "__path__" in about:
        return {path for folder in about["__path__"] for path in Path(folder).rglob("*.py")}
    return {Path(about["__file__"])} if about.get("__file__") else set()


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
        self._package = function.__module__.partition(".")[0]
        # Code typed into a notebook has no file whose changes could be seen.
        self._has_source = Path(function.__code__.co_filename).is_file()

    @property
    def cache_path(self) -> Path:
        return cache_folder() / _sources_digest(self._package)

    def _path(self, signature: Any, codegen: Any) -> Path:
        variant = hashlib.sha256(repr((signature, codegen.magic_tuple())).encode()).hexdigest()
        return self.cache_path / f"{self._name}-{variant[:16]}"

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        if not self._has_source:
            return None
        with contextlib.suppress(OSError):
            content = self._path(signature, target_context.codegen()).read_bytes()
            digest, payload = content[:_DIGEST_SIZE], content[_DIGEST_SIZE:]
            if hashlib.sha256(payload).digest() == digest:
                return compiler.CompileResult._rebuild(target_context, *pickle.loads(payload))
        _announce_compilation()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not self._has_source:
            return
        path = self._path(signature, compiled.codegen)
        # The last item lists Python globals for subroutines. They use none, and restoring the
        # list would import most of numba and SciPy.
        payload = serialize.dumps((*compiled._reduce()[:-1], ()))
        draft = path.with_name(uuid.uuid4().hex)
        with contextlib.suppress(OSError):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft.write_bytes(hashlib.sha256(payload).digest() + payload)
            draft.replace(path)
