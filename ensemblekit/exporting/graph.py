"""An ONNX graph under construction, and tensors whose arithmetic adds nodes to it."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from ensemblekit.arrays import Array
from ensemblekit.errors import EnsembleKitError
from ensemblekit.registry import own_version

type Converters = Mapping[Callable[..., Any], Callable[..., Tensor]]

_ML = "ai.onnx.ml"
_OPSETS = {"": 21, _ML: 5}  # the first whose trees give doubles
_MAX_BYTES = 2**31 - 2**24  # protobuf's limit, less room for the inputs and outputs


def _operator(name: str, reflected: bool = False) -> Callable[[Tensor, Any], Tensor]:
    def apply(tensor: Tensor, other: Any) -> Tensor:
        operands = tensor, other if isinstance(other, Tensor) else np.asarray(other, np.float64)
        return tensor.graph.op(name, *(operands[::-1] if reflected else operands))

    return apply


@attrs.frozen(eq=False)
class Tensor:
    """A value in a graph. Doubles take `+ - * / < <= > >=`, and broadcast as arrays do."""

    graph: Graph
    name: str
    onnx_type: Any

    __array_ufunc__ = None  # so that an array on the left defers to these
    __add__, __radd__ = _operator("Add"), _operator("Add", reflected=True)
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", reflected=True)
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", reflected=True)
    __lt__, __le__ = _operator("Less"), _operator("LessOrEqual")
    __gt__, __ge__ = _operator("Greater"), _operator("GreaterOrEqual")
    equals = _operator("Equal")

    def __neg__(self) -> Tensor:
        return self.graph.op("Neg", self)

    def __bool__(self) -> bool:
        raise TypeError('a tensor has no value yet; choose with graph.op("Where", ...)')

    @property
    def width(self) -> int:
        """The length of the last axis."""
        return int(self.onnx_type.tensor_type.shape.dim[-1].dim_value)

    def columns(self, places: Sequence[int] | Array) -> Tensor:
        return self.graph.op("Gather", self, np.asarray(places, np.int64), axis=-1)

    def clip(self, low: float, high: float) -> Tensor:
        return self.graph.op("Clip", self, float(low), float(high))

    def astype(self, dtype: type) -> Tensor:
        return self.graph.op("Cast", self, to=_element_type(dtype))


class Graph:
    """What a converter adds nodes to. `offset` is (rows, 1 or scores), if the model has one."""

    def __init__(self, converters: Converters) -> None:
        import onnx

        self.offset: Tensor | None = None
        self._converters = converters
        opsets = [onnx.helper.make_opsetid(*it) for it in _OPSETS.items()]
        self._model = onnx.ModelProto(
            ir_version=onnx.helper.find_min_ir_version_for(opsets),
            opset_import=opsets,
            producer_name="ensemblekit",
            producer_version=own_version(),
        )
        self._model.graph.name = "model"
        self._names = {""}  # which in ONNX means no value
        self._numbers = itertools.count()
        self._constants: dict[str, Any] = {}
        self._size = 0

    def call(self, method: Any, *arguments: Any) -> Tensor:
        """What a bound method, such as `member.predict`, gives for these tensors."""
        owner, function = method.__self__, method.__func__
        if function not in self._converters:
            name = vars(type(owner)).get("type_name", type(owner).__name__)
            raise EnsembleKitError(
                f"the {owner.kind} {name!r} cannot be exported to ONNX; fit without it, or "
                f"register an ek.Exporter that converts {function.__qualname__}"
            )
        return self._converters[function](self, owner, *arguments)

    def op(self, operator: str, *inputs: Any, **attributes: Any) -> Tensor:
        """Add an ONNX operator. Numbers, lists and arrays among the inputs become constants."""
        return self.outputs_of(operator, 1, *inputs, **attributes)[0]

    def outputs_of(
        self, operator: str, count: int, *inputs: Any, **attributes: Any
    ) -> list[Tensor]:
        """`op`, for an operator that has several outputs."""
        import onnx

        domain = "" if onnx.defs.has(operator) else _ML
        tensors = [it if isinstance(it, Tensor) else self.constant(it) for it in inputs]
        names = [self._new_name() for _ in range(count)]
        node = onnx.helper.make_node(operator, [it.name for it in tensors], names, domain=domain)
        for key, value in attributes.items():
            held = onnx.numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
            node.attribute.append(onnx.helper.make_attribute(key, held))
        self._append(self._model.graph.node, node)
        types = onnx.shape_inference.infer_node_outputs(
            onnx.defs.get_schema(operator, _OPSETS[domain], domain),
            node,
            {it.name: it.onnx_type for it in tensors},
            {it.name: self._constants[it.name] for it in tensors if it.name in self._constants},
        )
        return [Tensor(self, name, types[name]) for name in names]

    def constant(self, value: Any) -> Tensor:
        import onnx

        held = onnx.numpy_helper.from_array(np.asarray(value), self._new_name())
        self._append(self._model.graph.initializer, held)
        self._constants[held.name] = held
        return Tensor(
            self, held.name, onnx.helper.make_tensor_type_proto(held.data_type, held.dims)
        )

    def repeated(self, row: Array, like: Tensor) -> Tensor:
        """`row`, once for each row of `like`."""
        shape = self.op("Concat", self.op("Shape", like, end=1), [len(row)], axis=0)
        return self.op("Reshape", self.op("Expand", row[None], shape), [0, len(row)])

    def looked_up(self, keys: Tensor, known: Array, values: Array, default: float) -> Tensor:
        """The value of each key that is among the `known`, and otherwise the default."""
        table = {"keys_tensor": known, "values_tensor": values.astype(np.float64)}
        return self.op("LabelEncoder", keys, **table, default_tensor=np.array([float(default)]))

    def input(self, name: str, dtype: type, width: int | None, meaning: str) -> Tensor:
        from onnx import helper

        shape = ["rows", width]
        info = helper.make_tensor_value_info(self._free(name), _element_type(dtype), shape, meaning)
        self._model.graph.input.append(info)
        return Tensor(self, info.name, info.type)

    def serialized(self, outputs: Mapping[str, Tensor], notes: dict[str, str]) -> bytes:
        from onnx import helper

        graph = self._model.graph
        for wanted, tensor in outputs.items():
            name = self._free(wanted)
            graph.node.append(helper.make_node("Identity", [tensor.name], [name]))
            graph.output.append(helper.make_value_info(name, tensor.onnx_type))
            graph.output[-1].type.tensor_type.shape.dim[0].dim_param = "rows"
        helper.set_model_props(self._model, notes)
        return bytes(self._model.SerializeToString())

    def _append(self, field: Any, item: Any) -> None:
        self._size += item.ByteSize()
        if self._size > _MAX_BYTES:
            raise EnsembleKitError(
                "the model is larger than the 2 GB that an ONNX file can hold; "
                "fit fewer or smaller trees"
            )
        field.append(item)

    def _new_name(self) -> str:
        return self._free(f"_{next(self._numbers)}")

    def _free(self, name: str) -> str:
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name


def _element_type(dtype: type) -> int:
    from onnx import helper

    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
