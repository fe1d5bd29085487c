"""The learner that an imported model names."""

import ensemblekit as ek


@ek.part("imported")
class Origin(ek.Learner):
    """Stands for the library that trained an imported model. It cannot fit one."""

    library: str = ek.setting(default="", doc="The library that trained the model.")
    objective: str = ek.setting(default="", doc="Its name for what the model was trained on.")

    def fit(
        self, features: ek.TrainingFeatures, target: ek.Target, context: ek.Context
    ) -> ek.Predictor:
        raise ek.SpecError('"imported" only records where a model came from; fit "xgb"', "type")
