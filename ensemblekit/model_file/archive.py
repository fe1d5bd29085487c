"""The zip container: its format version, its size limits and its checksum."""

import hashlib
import json
import zipfile
from collections.abc import Iterable
from typing import IO, Any

from ensemblekit.arrays import Array
from ensemblekit.errors import ModelFileError
from ensemblekit.model_file.pools import Pool, read_pool

FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 8 * 2**30
MAX_MANIFEST_BYTES = 256 * 2**20

ZIP_START = b"PK\x03\x04"
MANIFEST = "manifest.json"
CHECKSUM = "sha256.txt"
"""The SHA-256 of the manifest followed by the arrays that it lists."""


def write_archive(file: IO[bytes], manifest: dict[str, Any], pools: list[Pool]) -> None:
    header = {"format_version": FORMAT_VERSION, "arrays": [pool.name for pool in pools]}
    text = _as_lines({**header, **manifest}, levels=2).encode()
    _refuse_oversize(len(text), sum(array.nbytes for pool in pools for array in pool.arrays))
    members: dict[str, Iterable[bytes]] = {MANIFEST: [text]}
    members |= {pool.name: pool.chunks() for pool in pools}
    digest = hashlib.sha256()
    # Even the quickest deflate takes several times as long as all the rest of saving or loading.
    with zipfile.ZipFile(file, "w", zipfile.ZIP_STORED) as archive:
        for name, chunks in members.items():
            with archive.open(name, "w", force_zip64=True) as member:
                for chunk in chunks:
                    digest.update(chunk)
                    member.write(chunk)
        with archive.open(CHECKSUM, "w") as member:  # unlike `writestr`, this records no time
            member.write(digest.hexdigest().encode())


def _as_lines(value: Any, levels: int, indent: str = "\n") -> str:
    """JSON with a line for each outer key. Indenting every level is several times slower."""
    if not (levels and value and isinstance(value, dict)):
        return json.dumps(value, allow_nan=False)
    inner = indent + "  "
    lines = (f"{json.dumps(key)}: {_as_lines(value[key], levels - 1, inner)}" for key in value)
    return "{" + inner + f",{inner}".join(lines) + indent + "}"


def read_archive(file: IO[bytes]) -> tuple[dict[str, Any], list[Array]]:
    if not ZIP_START.startswith(file.read(len(ZIP_START))):
        raise ModelFileError(
            "it is not a model file; give one that fit or save wrote, or import another library's"
        )
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        # Other methods give no bound on what one read unpacks.
        if {info.compress_type for info in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            raise ValueError("it uses a compression other than deflate")
        manifest_size = archive.getinfo(MANIFEST).file_size
        _refuse_oversize(manifest_size, 0)
        text = _read(archive, MANIFEST, manifest_size)
        manifest = json.loads(text)
        _refuse_other_format(manifest["format_version"])
        _refuse_oversize(manifest_size, sum(info.file_size for info in members) - manifest_size)
        if sorted(archive.namelist()) != sorted([MANIFEST, CHECKSUM, *manifest["arrays"]]):
            raise ValueError("its members are not those that its manifest lists")
        digest, pools = hashlib.sha256(text), []
        for name in manifest["arrays"]:
            with archive.open(name) as member:
                pools.append(read_pool(member, name, archive.getinfo(name).file_size, digest))
        if _read(archive, CHECKSUM, 100) != digest.hexdigest().encode():
            raise ModelFileError(
                "its checksum does not match, so it was edited or damaged after it was saved; "
                "restore it from a copy or fit it again"
            )
    return manifest, pools


def _read(archive: zipfile.ZipFile, name: str, limit: int) -> bytes:
    with archive.open(name) as member:
        return member.read(limit)


def _refuse_other_format(version: Any) -> None:
    if version > FORMAT_VERSION:
        raise ModelFileError(
            f"it has the newer format version {version}, and this ensemblekit reads version "
            f"{FORMAT_VERSION}; upgrade ensemblekit"
        )
    if version != FORMAT_VERSION:
        raise ValueError(f"there is no format version {version}")


def _refuse_oversize(manifest_bytes: int, array_bytes: int) -> None:
    if manifest_bytes > MAX_MANIFEST_BYTES or array_bytes > MAX_UNPACKED_BYTES:
        raise ModelFileError(
            f"its unpacked size is past the limit of {MAX_UNPACKED_BYTES >> 30} GiB of arrays and "
            f"{MAX_MANIFEST_BYTES >> 20} MiB of manifest; use fewer or smaller members"
        )
