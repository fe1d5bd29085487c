"""What the readers of text cells are told about a file, and what they answer."""

from typing import Literal

import attrs

from ensemblekit.arrays import Array, Floats
from ensemblekit.tables.values import Kind, Spelling

type DecimalMark = Literal[".", ","]
type DateOrder = Literal["dmy", "mdy", "ymd"]

MISSING_MARKS = (
    *("", "na", "n/a", "n.a.", "nan", "nat", "null", "none", "nil", "<na>", "\\n", "missing"),
    *("?", ".", "..", "-", "--", "\N{EN DASH}", "\N{EM DASH}"),
    *("#n/a", "#na", "#null!", "#div/0!", "#value!", "#ref!", "#num!", "#name?"),
)
"""In lower case: what stands for a missing value among numbers and dates."""


@attrs.frozen(kw_only=True)
class Notation:
    """`decimal` and `date_order` are the user's word; `usual_decimal` is the other columns'."""

    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    usual_decimal: DecimalMark | None = "."
    separator: str = ","

    def spelling(self, decimal: str) -> dict[str, str]:
        return {"decimal": decimal, "separator": self.separator}


@attrs.frozen(eq=False)
class Reading:
    """Cells as one kind, NaN where they are not. `doubt` is why `doubtful` ones are ambiguous."""

    kind: Kind
    numbers: Floats
    spelling: Spelling = attrs.Factory(dict)
    is_whole: bool = False
    doubt: str = ""
    doubtful: Array | None = None
