"""XGBoost's and LightGBM's models. A reader makes a `Draft`, and `assembling` a booster of it."""

import ensemblekit as ek
from ensemblekit_plugins.importers.lightgbm_text import LightGBMText
from ensemblekit_plugins.importers.origin import Origin
from ensemblekit_plugins.importers.recoded import Recoded
from ensemblekit_plugins.importers.xgboost_json import XGBoostJson


@ek.hookimpl
def ensemblekit_parts() -> list[type]:
    return [XGBoostJson, LightGBMText, Origin, Recoded]
