"""Columns worked out from the user's: the parts that propose them, and the model that adds them."""

import ensemblekit as ek
from ensemblekit_plugins.derived.calendar import Calendar, CalendarField
from ensemblekit_plugins.derived.crosses import Arithmetic, Crosses
from ensemblekit_plugins.derived.deriver import DerivedColumn, Deriver, Proposal
from ensemblekit_plugins.derived.model import Derived
from ensemblekit_plugins.derived.statistics import Lookup, TargetStatistics

__all__ = [
    "Arithmetic",
    "Calendar",
    "CalendarField",
    "Crosses",
    "Derived",
    "DerivedColumn",
    "Deriver",
    "Lookup",
    "Proposal",
    "TargetStatistics",
]


@ek.hookimpl
def ensemblekit_parts() -> list[type]:
    return [Calendar, Crosses, TargetStatistics, Arithmetic, CalendarField, Lookup, Derived]
