"""A model's composition and facts as HTML, for the page and for notebooks."""

import re
from collections.abc import Iterator
from html import escape
from typing import Any

from ensemblekit.errors import EnsembleKitError
from ensemblekit.model import Model
from ensemblekit.parts import Part, values_of
from ensemblekit.specs.toml import inline
from ensemblekit.support.layout import number

_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_CARD_FEATURES = 8

# Colours are translucent or inherited, so that they suit a dark notebook too.
STYLE = """
.ek-part { border: 1px solid #8886; border-left: 4px solid #2a6fb0; border-radius: 6px;
  padding: 8px 12px; background: #8888880d; overflow-wrap: anywhere; }
.ek-part.sampler { border-left-color: #2e9470; }
.ek-part.loss { border-left-color: #d9772b; }
.ek-part.combiner { border-left-color: #8b62b8; }
.ek-part small { opacity: .7; }
.ek-settings { display: flex; flex-wrap: wrap; gap: 2px 16px; font-size: 13px; margin-top: 4px; }
.ek-usual { opacity: .6; }
.ek-inner { display: flex; flex-wrap: wrap; gap: 8px; margin-top: 8px; }
.ek-inner > * { flex: 1 1 220px; }
.ek-card { font: 14px/1.5 system-ui, sans-serif; max-width: 720px; display: grid; gap: 8px; }
.ek-bars { display: grid; grid-template-columns: fit-content(50%) 1fr auto; gap: 2px 10px;
  align-items: center; font-size: 13px; overflow-wrap: anywhere; }
.ek-bar { height: 9px; border-radius: 2px; background: #2a6fb0; }
"""


def plain(text: object, most: int | None = None) -> str:
    """A user's text on one line, with control codes spelt out, and at most `most` long."""
    line = _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))
    if most is None or len(line) <= most:
        return line
    tail = most // 3  # long names often differ only at their ends
    return f"{line[: most - tail - 1]}…{line[-tail:]}"


def headline(model: Model) -> str:
    schema = model.schema
    target = f" of {', '.join(schema.roles['y'])}" if schema.roles.get("y") else ""
    classes = f" into {len(schema.classes)} classes" if schema.classes else ""
    classes = classes if schema.n_targets == 1 else ""
    return plain(f"{model.task.capitalize()}{target}{classes}, from {len(schema.names):,} features")


def facts(model: Model) -> dict[str, str]:
    """Those that fit on a line."""
    single = {name: it for name, it in model.facts.items() if isinstance(it, int | float | str)}
    return {name: number(it) if type(it) is float else str(it) for name, it in single.items()}


def shares(model: Model) -> dict[str, float]:
    """Each feature's importance, largest first, or nothing if the model does not rate them."""
    try:
        return dict(sorted(model.feature_importances.items(), key=lambda it: -it[1]))
    except EnsembleKitError:
        return {}


def diagram(part: Part, role: str = "model") -> str:
    """A box for the part, holding its settings and a box for each part inside it."""
    settings, boxes = [], []
    for name, value in values_of(part).items():
        if inner := [*_parts_among(value)]:
            boxes += [diagram(it, name) for it in inner]
        elif value is not None:
            is_usual = type(value) is type(usual := part.default_of(name)) and value == usual
            text = _safe(value if isinstance(value, str) else inline(value), 200)
            shown = f' class="ek-usual">{name} {text}' if is_usual else f">{name} <b>{text}</b>"
            settings.append((is_usual, f"<span{shown}</span>"))
    title = getattr(part, "type_name", type(part).__name__)
    listed = "".join(span for _, span in sorted(settings, key=lambda it: it[0]))
    return (
        f'<div class="ek-part {_safe(part.kind)}"><small>{role}</small> <b>{_safe(title)}</b>'
        + (f'<div class="ek-settings">{listed}</div>' if listed else "")
        + (f'<div class="ek-inner">{"".join(boxes)}</div>' if boxes else "")
        + "</div>"
    )


def card(model: Model) -> str:
    found = "".join(
        f"<span>{_safe(name)} <b>{_safe(value)}</b></span>" for name, value in facts(model).items()
    )
    bars = "".join(
        f'<span>{_safe(name, 80)}</span><div class="ek-bar" style="width:{share:.1%}"></div>'
        f"<span>{share:.1%}</span>"
        for name, share in [*shares(model).items()][:_CARD_FEATURES]
    )
    # A notebook typesets $...$ unless told not to.
    return (
        f'<style>{STYLE}</style><div class="ek-card tex2jax_ignore mathjax_ignore">'
        f"<b>{_safe(headline(model))}</b>{diagram(model.learner)}"
        f'<div class="ek-settings">{found}</div><div class="ek-bars">{bars}</div></div>'
    )


def _safe(text: object, most: int | None = None) -> str:
    return escape(plain(text, most))


def _parts_among(value: Any) -> Iterator[Part]:
    items = (
        value.values() if isinstance(value, dict) else value if type(value) is tuple else [value]
    )
    return (item for item in items if isinstance(item, Part))
