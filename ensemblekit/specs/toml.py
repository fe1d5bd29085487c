"""Between TOML text and tables."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli
import tomli_w

from ensemblekit.errors import SpecError
from ensemblekit.parts import Part, as_spec, too_deep
from ensemblekit.support.annotations import NONE

MAX_SPEC_BYTES = 2**20

# The likely cause of a syntax error, by what its line holds. The first match counts.
_CAUSES = {
    r"[\u2018\u2019\u201c\u201d\u201e\u00ab\u00bb]": 'replace the curly quotes with plain ones (")',
    r"[\u00a0\u2000-\u200b\u202f\u3000\ufeff]": "replace the special space with a plain one",
    r"[\u2010-\u2015\u2212]": "replace the dash with a plain minus (-)",
    r"=\s*(True|False|TRUE|FALSE)\b": "write true and false in lower case",
    r"=\s*(None|none|null|NULL)\b": f'write "{NONE}" in quotes, or leave the setting out',
    r"^```": "remove the lines of backticks",
    r"^\s*(;|//)": "start a comment with #",
    r"^[^=]*:": "write name = value, with an equals sign",
    r"=\s*-?\d+,\d": "write a number with a decimal point and no commas",
    r"=\s*-?\.\d": "write a digit before the decimal point",
    r"=\s*[^\W\d]": 'put text in quotes, as in type = "tree"',
}


def read_toml(path: Path) -> dict[str, Any]:
    import chardet

    try:
        with path.open("rb") as file:
            content = file.read(MAX_SPEC_BYTES + 1)
    except OSError as error:
        raise SpecError(f"cannot read the spec {path}: {error.strerror}") from None
    if len(content) > MAX_SPEC_BYTES:
        raise SpecError(f"{path} is too large for a spec; the limit is {MAX_SPEC_BYTES >> 20} MiB")
    text = content.decode(chardet.detect(content)["encoding"] or "utf-8", errors="replace")
    try:
        return parse_toml("\n".join(re.split(r"\r\n?|\n", text)))
    except SpecError as error:
        raise SpecError(f"{path}: {error}") from None


def parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomli.loads(text)
    except tomli.TOMLDecodeError as error:
        line = text.split("\n")[error.lineno - 1].strip()[:120]
        remedies = (remedy for pattern, remedy in _CAUSES.items() if re.search(pattern, line))
        remedy = next(remedies, "a spec is written in TOML")
        raise SpecError(f"line {error.lineno}: {error.msg} in {line!r}; {remedy}") from None
    except RecursionError:
        raise too_deep() from None
    except ValueError:  # Python's own limit on the digits of an integer
        raise SpecError("a number has too many digits") from None


def to_toml(learner: Part, data: Part | None = None) -> str:
    """The text of a spec that builds an equal learner, with defaults filled in."""
    document = {"model": learner.to_spec()}
    if data and (roles := {key: value for key, value in data.to_table().items() if value}):
        document["data"] = roles
    return tomli_w.dumps(_as_toml_holds(document))


def inline(value: Any) -> str:
    """A setting's value as it would be written on one line of a spec."""
    value = _as_toml_holds(as_spec(value))
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {inline(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(inline, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)


def _as_toml_holds(value: Any) -> Any:
    """TOML has no null, and its keys are text."""
    if isinstance(value, Mapping):
        return {str(key): _as_toml_holds(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_toml_holds(item) for item in value]
    return NONE if value is None else value
