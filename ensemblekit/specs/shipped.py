"""The specs that come with ensemblekit."""

from pathlib import Path

DEFAULT_SPEC = "auto"

# A wheel carries the repository's specs/ folder inside the package; a checkout has it alongside.
_PACKAGE = Path(__file__).parents[1]
_FOLDER = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent / "specs"


def shipped_specs() -> dict[str, Path]:
    """Each shipped spec's file, by name."""
    return {path.stem: path for path in sorted(_FOLDER.glob("*.toml"))}
