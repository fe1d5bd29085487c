"""Spotting a feature that all but decides the target, as one that was recorded after it does."""

from collections.abc import Mapping

_FEWEST_FEATURES = 5
_SHARE = 0.7
_LEAD = 10  # times the next feature's importance


def suspected_leak(importances: Mapping[str, float]) -> str | None:
    if len(importances) < _FEWEST_FEATURES:
        return None
    first, second, *_ = sorted(importances, key=importances.__getitem__, reverse=True)
    bar = max(_SHARE * sum(map(abs, importances.values())), _LEAD * importances[second])
    return first if importances[first] > bar else None
