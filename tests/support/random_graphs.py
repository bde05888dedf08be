"""Seeded random graphs, dense in what the passes look for and in second users."""

import math

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, control, convolution
from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir import Graph, Label, constant, parameter
from edgeflow_converter.ir.ports import with_ports

_MOST_ELEMENTS = 6000
_FREE_SIZES = {"batch": (1, 2, 3), "length": (4, 5, 7)}


class RandomGraph:
    """Each `step_*` method makes a value from x, or raises OperandError where it does not fit."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        first = self.pick([1, 2, "batch", "batch"])
        middle = [self.pick([1, 3, 4, 6]) for _ in range(self.rng.integers(0, 3))]
        shape = [first, *middle, self.pick([4, 6, 8, "length"])]
        self.inputs = [parameter(np.float32, shape, f"x{i}") for i in range(self.pick([1, 1, 2]))]
        self.values = list(self.inputs)
        self.arrays = []
        steps = [getattr(self, name) for name in dir(self) if name.startswith("step_")]
        steps += [self.step_transpose, self.step_convolution, self.step_constant] * 2
        wanted = self.rng.integers(4, 16)
        while len(self.values) < wanted:
            x = self.values[-1] if self.chance(0.8) else self.pick(self.values)
            try:
                y = self.pick(steps)(x)
            except OperandError:
                continue
            size = math.prod(s if isinstance(s, int) else 7 for s in y.shape)
            if y.node and 0 < y.ndim <= 5 and 0 < size <= _MOST_ELEMENTS and y not in self.values:
                self.keep(y)
        extra = [y for y in self.values[len(self.inputs) : -1] if self.chance(0.15)]
        self.graph = with_ports(Graph(tuple(self.inputs), (self.values[-1], *extra)))

    def feeds(self):
        sizes = {name: self.pick(choices) for name, choices in _FREE_SIZES.items()}
        shape = [s if isinstance(s, int) else sizes[s.name] for s in self.inputs[0].shape]
        return [self.rng.normal(size=shape).astype(np.float32) for _ in self.inputs]

    def keep(self, y):
        y.label = Label(f"v{len(self.values)}")
        self.values.append(y)
        return y

    def sometimes_kept(self, y):
        return self.keep(y) if y.node and y.ndim and self.chance(0.1) else y

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def chance(self, probability):
        return self.rng.random() < probability

    def axis(self, x):
        return int(self.rng.integers(x.ndim))

    def fixed(self, size):
        if not isinstance(size, int):
            raise OperandError("a free size")
        return size

    def array(self, *shape):
        """Sometimes one that is in use already."""
        shape = tuple(map(self.fixed, shape))
        same = [array for array in self.arrays if array.shape == shape]
        if not same or self.chance(0.6):
            spread = 1 / math.sqrt(math.prod(shape[:-1]))
            same = [constant(self.rng.normal(0, spread, shape), np.float32)]
            self.arrays += same
        return same[0]

    def weights(self, *shape):
        """Plain, or stored narrow, and in any order of axes."""
        order = self.rng.permutation(len(shape)).tolist() if self.chance(0.5) else range(len(shape))
        stored = self.array(*(shape[axis] for axis in np.argsort(order)))
        kind = self.pick(["plain"] * 4 + ["float16", "tensor", "channel", "block"])
        if kind == "float16":
            stored = p.cast(stored.array.astype(np.float16), dtype=np.float32)
        elif kind != "plain":
            axis, block = self.axis(stored), 2 * (kind == "block")
            sizes = [-(-s // 2) if a == axis else s for a, s in enumerate(stored.shape)]
            sizes = {"tensor": [], "channel": [stored.shape[axis]], "block": sizes}[kind]
            scale = self.rng.uniform(0.01, 0.02, sizes).astype(np.float32)
            zero = self.rng.integers(-3, 3, sizes).astype(np.int8)
            steps = self.rng.integers(-30, 30, stored.shape).astype(np.int8)
            stored = p.dequantize(steps, scale, zero, axis=axis, block=block)
        return arrays.transpose(stored, order)

    def step_transpose(self, x):
        return arrays.transpose(x, self.rng.permutation(x.ndim).tolist())

    def step_reshape(self, x):
        sizes, axis = arrays.sizes(x), self.axis(x)
        kind = self.pick(["merge", "merge", "split", "expand", "shuffle"])
        if kind == "merge":
            sizes[axis : axis + 2] = [arrays.size_product(sizes[axis : axis + 2])]
        elif kind == "split":
            sizes[axis : axis + 1] = self.pick([[2, -1], [-1, 2]])
            if self.fixed(x.shape[axis]) % 2:
                raise OperandError("an odd size")
        elif kind == "expand":
            sizes.insert(axis, 1)
        else:
            sizes = [sizes[i] for i in self.rng.permutation(x.ndim)]
        return arrays.reshape(x, sizes)

    def step_constant(self, x):
        axis = self.axis(x) if self.chance(0.5) else x.ndim - 1
        shape = self.pick([(), (1,) * (x.ndim + 1), (x.shape[axis], *[1] * (x.ndim - axis - 1))])
        other = self.array(*shape) if self.chance(0.8) else self.pick([0.0, 1.0, 3.0])
        primitive = self.pick([p.add, p.multiply] * 3 + [p.subtract, p.maximum, p.minimum, p.prelu])
        if self.chance(0.15):
            return x / (abs(constant(other)) + 0.5)
        return primitive(x, other) if self.chance(0.7) else primitive(other, x)

    def step_binary(self, x):
        def fits(other):
            pairs = zip(x.shape[::-1], other.shape[::-1], strict=False)
            return all(a == b or 1 in (a, b) for a, b in pairs)

        other = self.pick([y for y in self.values if fits(y)])
        return self.pick([p.add, p.add, p.subtract, p.maximum])(x, other)

    def step_activation(self, x):
        kind = self.pick([p.Activation.CLAMP] * 4 + list(p.Activation))
        alpha, beta = self.pick([(0.0, math.inf), (0.0, 6.0), (0.0, 1.0), (-1.0, 0.5), (0.2, 0.5)])
        beta = beta if kind == p.Activation.CLAMP else min(beta, 1.0)
        return p.activation(x, activation=kind, alpha=alpha, beta=beta)

    def step_written_out_activation(self, x):
        def apply(kind, y, alpha=0.0, beta=0.0):
            return self.sometimes_kept(p.activation(y, activation=kind, alpha=alpha, beta=beta))

        half, three, kinds = self.pick([0.5, 0.5, 0.51]), self.pick([3, 3, 2.9]), p.Activation
        return self.pick(
            [
                lambda: x * (p.erf(x / math.sqrt(2)) + 1) * half,
                lambda: x * half * (1 + apply(kinds.TANH, (x + x**3 * 0.044715) * 0.7978845608)),
                lambda: x * apply(kinds.SIGMOID, x * (2 * half)),
                lambda: x * apply(kinds.CLAMP, x + three, 0, 6) / 6,
                lambda: apply(kinds.CLAMP, x + three, 0, 6) * (half / 3),
                lambda: p.maximum(x, x * self.pick([0.2, 1.5, -0.3])),
                lambda: p.select(x > 0, x, x * 0.3),
                lambda: p.select(x > 0, x * 0.3, x),
                lambda: p.select(x < 0, x * self.array(x.shape[-1]), x),
            ]
        )()

    def step_norm(self, x):
        axes = self.pick([[-1], [-1], [self.axis(x)], list(range(x.ndim // 2, x.ndim))])
        mean = self.sometimes_kept(p.reduce_mean(x, axes))
        centered = self.sometimes_kept(x - mean) if self.chance(0.7) else x
        deviation = p.sqrt(p.reduce_mean(centered**2, axes) + 0.1)
        if self.chance(0.7):
            return centered / deviation if self.chance(0.5) else centered * (1 / deviation)
        scale = 1 / deviation * self.array(x.shape[-1])
        return x * scale + self.pick([p.subtract, p.subtract, p.add])(self.array(), mean * scale)

    def step_matmul(self, x):
        columns, flipped = self.pick([1, 4, 16, x.shape[-1]]), self.chance(0.3)
        shape = [x.shape[-1], columns][:: -1 if flipped else 1]
        return p.matmul(x, self.weights(*[1] * self.chance(0.2), *shape), transpose_b=flipped)

    def step_product_of_values(self, x):
        y = p.activation(x, activation=p.Activation.TANH)
        if x.ndim < 2:
            raise OperandError("a vector")
        swapped = arrays.move_axis(y, -1, -2)
        return (y @ swapped if self.chance(0.5) else swapped @ y) * 0.25

    def step_attention(self, x):
        if x.ndim < 2:
            raise OperandError("a vector")
        x = p.activation(x, activation=p.Activation.TANH)
        q, k, v = x * 0.5, p.sin(x), p.cos(x)
        if x.ndim > 2 and self.chance(0.6):
            q, k, v = (arrays.move_axis(each, -3, -2) for each in (q, k, v))
        scores = self.sometimes_kept(q @ arrays.move_axis(k * self.pick([1, 0.7]), -1, -2))
        places = p.iota(arrays.size(q, -2))
        causal = places <= arrays.expand_dims(places, 1)
        for _ in range(self.rng.integers(3)):
            scores = self.pick(
                [
                    lambda s: s / 2,
                    lambda s: s + arrays.cast(causal, np.float32),
                    lambda s: p.select(causal, s, self.pick([-np.inf, -1e9, -3.0])),
                ]
            )(scores)
        weights = self.sometimes_kept(p.softmax(scores))
        if self.chance(0.3):
            weights = p.select(~p.equal(weights, weights), 0, weights)
        return weights @ v

    def _channels_first(self, x, function):
        if x.ndim not in (3, 4):
            raise OperandError("not an image")
        if self.chance(0.3):
            return function(x)
        return arrays.move_axis(function(arrays.move_axis(x, 1, -1)), -1, 1)

    def _padded(self, x):
        amounts = ([0, *self.rng.integers(0, 3, x.ndim - 2).tolist(), 0] for _ in range(2))
        return arrays.pad(x, *amounts, self.pick([0, 0, 0, 1])) if self.chance(0.4) else x

    def _geometry(self, rank):
        padding = self.pick([p.Padding.EXPLICIT, p.Padding.EXPLICIT, p.Padding.SAME_UPPER])
        return {
            "strides": [self.pick([1, 1, 2])] * rank,
            "padding": padding,
            "pads": [1] * 2 * rank,
        }

    def step_convolution(self, x):
        def convolve(x):
            channels, rank = self.fixed(x.shape[-1]), x.ndim - 2
            groups = self.pick([1, 1, channels])
            outputs = self.pick([channels, channels, 2 * channels])
            weights = self.weights(*[3] * rank, channels // groups, outputs)
            return convolution.convolve(
                self._padded(x), weights, groups=groups, **self._geometry(rank)
            )

        return self._channels_first(x, convolve)

    def step_pool(self, x):
        def pool(x):
            x = self._padded(self.step_activation(x))
            function = self.pick([convolution.max_pool, convolution.average_pool])
            return function(x, [3] * (x.ndim - 2), **self._geometry(x.ndim - 2))

        return self._channels_first(x, pool)

    def step_reduce(self, x):
        reduction = self.pick([p.reduce_mean, p.reduce_max, p.reduce_sum])
        return arrays.reduce(reduction, x, [self.axis(x), self.axis(x)], keepdims=self.chance(0.6))

    def step_rows(self, x):
        return self.pick([p.softmax, p.cumulate, lambda x: p.layer_norm(x, epsilon=0.1)])(x)

    def step_pad(self, x):
        before, after = (self.rng.integers(0, 2, x.ndim).tolist() for _ in range(2))
        return arrays.pad(x, before, after, 0.5, self.pick([p.PadMode.CONSTANT, p.PadMode.EDGE]))

    def step_slice(self, x):
        bounds = self.pick(
            [(0, arrays.END, 1), (0, 2, 1), (0, arrays.END, 2), (-1, -arrays.END, -1)]
        )
        return arrays.slice_axis(x, self.axis(x), *bounds)

    def step_concatenate(self, x):
        same = [y for y in self.values if y.shape == x.shape]
        return arrays.concatenate([x, self.pick(same)], self.axis(x))

    def step_gather(self, x):
        axis = self.axis(x)
        size = x.shape[axis]
        choices = [0, [-1, 0], [[0], [-1]], list(range(size if isinstance(size, int) else 1))]
        return p.gather(x, self.pick(choices), axis=axis)

    def step_interpolate(self, x):
        return p.interpolate(x, [[0, -1], [-1, -1], [0, 0]], self.array(3, 2), axis=self.axis(x))

    def step_broadcast(self, x):
        small = p.reduce_mean(x, [self.axis(x)])
        stretched = arrays.broadcast(small, p.shape_of(x))
        return self.pick([stretched, stretched + x, p.sin(stretched)])

    def step_measure(self, x):
        return x + arrays.cast(constant(arrays.size(self.pick(self.values), 0)), np.float32) * 0.125

    def step_quantize(self, x):
        """On an input, which rounding in an earlier step cannot tip over."""
        x = self.step_transpose(self.pick(self.inputs))
        axis = self.axis(x)
        shape = [self.fixed(x.shape[axis])] if self.chance(0.5) else []
        grid = self.rng.uniform(0.02, 0.05, shape).astype(np.float32), np.ones(shape, np.int8)
        return p.dequantize(p.quantize(x, *grid, axis=axis), *grid, axis=axis)

    def step_cond(self, x):
        flag = self.pick([True, False, arrays.reduce(p.reduce_sum, self.inputs[0]) > 0])
        bias = self.weights(x.shape[-1])
        return control.cond(flag, lambda: [x + bias], lambda: [p.sin(x)])[0]

    def step_scan(self, x):
        if x.ndim < 3:
            raise OperandError("no sequence of matrices")
        weights = self.weights(x.shape[-1], x.shape[-1])

        def body(state, item):
            return [p.activation(state @ weights + item, activation=p.Activation.TANH)] * 2

        x = arrays.move_axis(x, 1, 0) if self.chance(0.7) else x
        return self.pick(control.scan(body, [arrays.full(arrays.sizes(x)[1:], 0, x.dtype)], [x]))
