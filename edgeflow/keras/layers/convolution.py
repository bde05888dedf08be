"""Convolutions: plain, depthwise, separable and transposed."""

from __future__ import annotations

from dataclasses import KW_ONLY
from typing import Any

from edgeflow.core import Tensor, TensorShape, Variable
from edgeflow.keras.engine.argument_order import also_in_keras_order
from edgeflow.keras.engine.configuration import builtin
from edgeflow.keras.layers.dense import _Biased, _WithKernel, require_positive
from edgeflow.keras.layers.options import (
    activation_option,
    constraint_option,
    initializer_option,
    regularizer_option,
)
from edgeflow.keras.layers.spatial import DATA_FORMATS, _Spatial, padding_of
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.arrays import Size
from edgeflow_converter.compose.convolution import convolve, convolve_transposed


@builtin
class _Sliding(_Spatial, _Biased):
    _: KW_ONLY
    dilation_rate: Any = 1
    activation: Any = activation_option(None)
    use_bias: bool = True

    def __post_init__(self) -> None:
        for name in "kernel_size", "strides", "dilation_rate":
            self._per_axis(name)
        counts = ("filters", "groups", "depth_multiplier")
        require_positive(**{name: getattr(self, name) for name in counts if hasattr(self, name)})
        self._geometry()
        super().__post_init__()

    def _geometry(self: Any) -> dict[str, Any]:
        geometry = {"strides": self.strides, "dilations": self.dilation_rate}
        if self.padding == "causal" and self.rank == 1:
            return geometry | {"pads": ((self.kernel_size[0] - 1) * self.dilation_rate[0], 0)}
        return geometry | {"padding": padding_of(self.padding)}


@builtin
class _Conv(_Sliding, _WithKernel):
    filters: int
    kernel_size: Any
    strides: Any = 1
    padding: str = "valid"
    _: KW_ONLY
    groups: int = 1

    def build(self, input_shape: TensorShape) -> None:
        channels = self._channels(input_shape)
        if (channels or 0) % self.groups or self.filters % self.groups:
            raise ValueError(
                f"{channels} channels and {self.filters} filters do not make {self.groups} groups"
            )
        shape = (*self.kernel_size, channels and channels // self.groups, self.filters)
        self.kernel = self._add_named_weight("kernel", shape)
        self._add_bias(self.filters)

    def _apply(self, x: Tensor) -> Tensor:
        return self._activated(convolve(x, self.kernel, groups=self.groups, **self._geometry()))


@builtin
class Conv1D(_Conv):
    """Over [batch, length, channels]. `padding` may also be "causal"."""

    rank = 1


@builtin
class Conv2D(_Conv):
    """Over [batch, height, width, channels]."""

    rank = 2


@builtin
class Conv3D(_Conv):
    """Over [batch, depth, height, width, channels]."""

    rank = 3


@builtin
class _ByChannel(_Sliding):
    _: KW_ONLY
    depthwise_initializer: Any = initializer_option("glorot_uniform")
    depthwise_regularizer: Any = regularizer_option()
    depthwise_constraint: Any = constraint_option()

    def _add_depthwise(self: Any, name: str, input_shape: TensorShape) -> Variable:
        shape = (*self.kernel_size, self._channels(input_shape), self.depth_multiplier)
        return self._add_named_weight(name, shape, like="depthwise")

    def _depthwise(self, x: Tensor, kernel: Tensor) -> Tensor:
        *window, channels, multiplier = kernel.shape
        if isinstance(x.shape[-1], int) and x.shape[-1] != channels:
            raise ValueError(f"it was built for {channels} channels, not {x.shape[-1]}")
        weights = arrays.reshape(kernel, [*window, 1, channels * multiplier])
        return convolve(x, weights, groups=channels, **self._geometry())


@builtin
class _DepthwiseConv(_ByChannel):
    kernel_size: Any
    strides: Any = 1
    padding: str = "valid"
    depth_multiplier: int = 1

    def build(self, input_shape: TensorShape) -> None:
        self.kernel = self._add_depthwise("kernel", input_shape)
        self._add_bias(self._channels(input_shape) * self.depth_multiplier)

    def _apply(self, x: Tensor) -> Tensor:
        return self._activated(self._depthwise(x, self.kernel))


@builtin
class DepthwiseConv1D(_DepthwiseConv):
    rank = 1


@builtin
class DepthwiseConv2D(_DepthwiseConv):
    """Each channel with `depth_multiplier` filters of its own."""

    rank = 2


@builtin
class _SeparableConv(_ByChannel):
    filters: int
    kernel_size: Any
    strides: Any = 1
    padding: str = "valid"
    _: KW_ONLY
    depth_multiplier: int = 1
    pointwise_initializer: Any = initializer_option("glorot_uniform")
    pointwise_regularizer: Any = regularizer_option()
    pointwise_constraint: Any = constraint_option()

    def build(self, input_shape: TensorShape) -> None:
        self.depthwise_kernel = self._add_depthwise("depthwise_kernel", input_shape)
        inner = self._channels(input_shape) * self.depth_multiplier
        shape = (*[1] * self.rank, inner, self.filters)
        self.pointwise_kernel = self._add_named_weight("pointwise_kernel", shape, like="pointwise")
        self._add_bias(self.filters)

    def _apply(self, x: Tensor) -> Tensor:
        y = self._depthwise(x, self.depthwise_kernel)
        return self._activated(convolve(y, self.pointwise_kernel))


@builtin
class SeparableConv1D(_SeparableConv):
    rank = 1


@builtin
class SeparableConv2D(_SeparableConv):
    """A depthwise convolution, then a 1x1 one."""

    rank = 2


@builtin
class _ConvTranspose(_Sliding, _WithKernel):
    filters: int
    kernel_size: Any
    strides: Any = 1
    padding: str = "valid"
    output_padding: Any = None

    def build(self, input_shape: TensorShape) -> None:
        padding_of(self.padding)
        shape = (*self.kernel_size, self.filters, self._channels(input_shape))
        self.kernel = self._add_named_weight("kernel", shape)
        self._add_bias(self.filters)

    def _length(self, axis: int, count: Any) -> Size:
        stride, extra = self.strides[axis], self.output_padding
        extent = (self.kernel_size[axis] - 1) * self.dilation_rate[axis] + 1
        same = self.padding.lower() == "same"
        if extra is None:
            return count * stride + (0 if same else max(extent - stride, 0))
        extra = extra if isinstance(extra, int) else extra[axis]
        if not 0 <= extra < stride:
            raise ValueError(f"output_padding must be below the strides {self.strides}")
        return (count - 1) * stride + (extent % 2 if same else extent) + extra

    def _apply(self, x: Tensor) -> Tensor:
        sizes = [self._length(axis, arrays.size(x, axis + 1)) for axis in range(self.rank)]
        return self._activated(convolve_transposed(x, self.kernel, sizes=sizes, **self._geometry()))


@builtin
class Conv1DTranspose(_ConvTranspose):
    rank = 1


@builtin
class Conv2DTranspose(_ConvTranspose):
    """The transpose of Conv2D, which enlarges an image by the strides."""

    rank = 2


@also_in_keras_order(
    "filters kernel_size strides padding data_format output_padding dilation_rate activation "
    "use_bias",
    data_format=DATA_FORMATS,
    output_padding=int | tuple | list | None,
)
@builtin
class Conv3DTranspose(_ConvTranspose):
    rank = 3
