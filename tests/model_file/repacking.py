"""Editing a model file as someone who knows the format would."""

import hashlib
import zipfile


def members_of(path):
    with zipfile.ZipFile(path) as file:
        return {name: file.read(name) for name in file.namelist()}


def repack(path, members, *, reseal=True, compression=zipfile.ZIP_STORED):
    if reseal:
        sealed = b"".join(content for name, content in members.items() if name != "sha256.txt")
        members = {**members, "sha256.txt": hashlib.sha256(sealed).hexdigest()}
    with zipfile.ZipFile(path, "w", compression) as file:
        for name, content in members.items():
            file.writestr(name, content)
