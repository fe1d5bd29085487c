"""Passing a large named tuple by reference.

numba hands over every field of every array separately. For a tuple of twenty arrays that costs
more to compile, and often to run, than the subroutine which receives it.
"""

import zlib
from typing import TYPE_CHECKING, Any

from numba import extending, types
from numba.core import cgutils
from numba.core.typing import templates

from ensemblekit_plugins.kernels.primitives import intrinsic


class _ReferenceType(types.Type):  # type: ignore[misc]
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"reference({target})")

    @property
    def mangling_args(self) -> tuple[str, tuple[int]]:
        return self.target.instance_class.__name__, (zlib.crc32(self.name.encode()),)


@extending.register_model(_ReferenceType)
class _ReferenceModel(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, models: Any, kind: _ReferenceType) -> None:
        super().__init__(models, kind, cgutils.voidptr_t)


@templates.infer_getattr
class _Fields(templates.AttributeTemplate):  # type: ignore[misc]
    key = _ReferenceType

    def generic_resolve(self, kind: _ReferenceType, name: str) -> Any:
        return kind.target[kind.target.fields.index(name)]


@extending.lower_getattr_generic(_ReferenceType)  # type: ignore[untyped-decorator]
def _load_field(context: Any, builder: Any, kind: _ReferenceType, address: Any, name: str) -> Any:
    whole = builder.bitcast(address, context.get_value_type(kind.target).as_pointer())
    return builder.load(cgutils.gep_inbounds(builder, whole, 0, kind.target.fields.index(name)))


def _refer(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(cgutils.alloca_once_value(builder, arguments[0]), cgutils.voidptr_t)

    return _ReferenceType(value)(value), emit


if TYPE_CHECKING:

    def by_reference[T](state: T) -> T: ...

else:
    by_reference = intrinsic(_refer)
"""In a kernel: a named tuple with the same fields, which is passed on as one pointer."""
