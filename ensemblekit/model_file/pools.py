"""Arrays of one dtype, end to end in one .npy, so that many small ones cost no more than one."""

import math
import sys
from collections.abc import Iterator
from io import BytesIO
from typing import IO, Any

import attrs
import numpy as np
from numpy.lib import format as npy

from ensemblekit.arrays import Array
from ensemblekit.errors import ModelFileError

CHUNK_BYTES = 2**18  # stays in the cache while it is checked, hashed and copied

# .npy does not record that a record's fields were aligned, but compiled code tells the difference.
_ALIGNED = ".aligned.npy"


@attrs.define
class Pool:
    """The arrays that will make up one member of the archive."""

    name: str
    dtype: np.dtype[Any]
    arrays: list[Array] = attrs.Factory(list)

    @classmethod
    def numbered(cls, number: int, dtype: np.dtype[Any]) -> Pool:
        if not _is_storable(dtype):
            raise ModelFileError(f"an array of {dtype} cannot be stored; use numbers or str")
        return cls(f"{number}{_ALIGNED if dtype.isalignedstruct else '.npy'}", dtype)

    def chunks(self) -> Iterator[bytes]:
        header, shape = BytesIO(), (sum(array.size for array in self.arrays),)
        description = npy.dtype_to_descr(self.dtype)
        npy.write_array_header_1_0(
            header, {"descr": description, "fortran_order": False, "shape": shape}
        )
        yield header.getvalue()
        yield from (array.tobytes() for array in self.arrays if array.size)


def _is_storable(dtype: np.dtype[Any]) -> bool:
    if dtype.names:
        return dtype.itemsize > 0 and all(_is_storable(dtype[name].base) for name in dtype.names)
    return dtype.kind in "biufcmMSU" and dtype.itemsize > 0


def read_pool(member: IO[bytes], name: str, size: int, digest: Any) -> Array:
    """A member of `size` bytes as a writable, native array. Its bytes are added to `digest`."""
    start = member.read(npy.MAGIC_LEN + 2)
    header = start + member.read(int.from_bytes(start[-2:], "little"))
    digest.update(header)
    shape, _, dtype = npy.read_array_header_1_0(BytesIO(header.removeprefix(npy.magic(1, 0))))
    if not _is_storable(dtype) or len(header) + math.prod(shape) * dtype.itemsize != size:
        raise ValueError(f"the header of {name} does not describe its contents")
    if name.endswith(_ALIGNED):
        dtype = np.dtype([(field, dtype[field]) for field in dtype.names or ()], align=True)
    content = np.empty(size - len(header), np.uint8)
    for first in range(0, len(content), CHUNK_BYTES):
        digest.update(chunk := member.read(CHUNK_BYTES))
        content[first : first + CHUNK_BYTES] = np.frombuffer(chunk, np.uint8)
    pool = content.view(dtype)
    pool = pool if dtype.isnative else pool.astype(dtype.newbyteorder("="))
    _refuse_impossible_items(pool)
    return pool


def _refuse_impossible_items(pool: Array) -> None:
    for field in pool.dtype.names or ():
        _refuse_impossible_items(pool[field])
    if pool.dtype.kind in "bU":
        unit, largest = (np.uint8, 1) if pool.dtype.kind == "b" else (np.uint32, sys.maxunicode)
        if np.ascontiguousarray(pool).view(unit).max(initial=0).item() > largest:
            raise ValueError(f"an array holds a value that is no {pool.dtype}")
