"""The built-in parts in ONNX. Each converter is the twin of one method, on tensors."""

import ensemblekit as ek


@ek.part("built_in_onnx")
class BuiltInOnnx(ek.Exporter):
    """Exports every built-in part to ONNX, except a scikit-learn member."""

    def converters(self) -> ek.Converters:
        from ensemblekit_plugins.exporters import columns, ensembles, links, models, trees

        modules = columns, ensembles, links, models, trees
        return {method: it for module in modules for method, it in module.CONVERTERS.items()}


@ek.hookimpl
def ensemblekit_parts() -> list[type]:
    return [BuiltInOnnx]
