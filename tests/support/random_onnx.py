"""Seeded random ONNX models, written as exporters write them, with free sizes and second users."""

import math

import numpy as np
from onnx import TensorProto, helper

from support.onnx_builder import Builder, Tensor, Unfit, require

_FREE_SIZES = {"batch": (1, 3), "length": (8, 5), "width": (6, 9)}
_END = 2**63 - 1


class RandomModel:
    """Each `step_*` method makes a float tensor from x, or raises Unfit."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.op = Builder(self.pick([11, 13, 17, 18, 21]))
        sizes = [self.pick([1, 2, "batch", "batch"]), self.pick([1, 4, 8, 18, "length"])]
        sizes += [self.pick([1, 3, 4, 6, name]) for name in ("length", "width")[: self.number(3)]]
        shapes = tuple(zip(*(_FREE_SIZES.get(size, (size, size)) for size in sizes), strict=True))
        inputs = [Tensor(f"x{i}", shapes) for i in range(self.pick([1, 1, 2]))]
        self.values, self.stored = list(inputs), {}
        steps = [getattr(self, name) for name in dir(self) if name.startswith("step_")]
        steps += [self.step_transpose, self.step_convolution, self.step_constant] * 2
        wanted = len(inputs) + 2 + self.number(10)
        while len(self.values) < wanted:
            self._try(self.pick(steps), self.values[-1] if self.chance(0.8) else self.any_value())
        extra = [y for y in self.values[len(inputs) : -1] if self.chance(0.15)]
        ports = [helper.make_tensor_value_info(x.name, x.element, sizes) for x in inputs]
        self.model = self.op.model(ports, [self.values[-1], *extra])
        self.feeds = [[self.normal(shape) for _ in inputs] for shape in shapes]

    def _try(self, step, x):
        nodes, values = len(self.op.nodes), len(self.values)
        try:
            y = step(x)
            require(y.rank and y not in self.values)
            self.values.append(y)
        except Unfit:
            del self.op.nodes[nodes:], self.values[values:]

    def number(self, limit):
        return int(self.rng.integers(limit))

    def pick(self, choices):
        return choices[self.number(len(choices))]

    def chance(self, probability):
        return self.rng.random() < probability

    def any_value(self):
        return self.pick(self.values)

    def axis(self, x):
        return self.number(2 * x.rank) - x.rank

    def normal(self, shape, spread=1.0):
        return self.rng.normal(0, spread, shape).astype(np.float32)

    def weights(self, *shape, depth=1):
        """Sometimes those of an earlier step."""
        if (shape, depth) not in self.stored or self.chance(0.6):
            self.stored[shape, depth] = self.op.constant(self.normal(shape, depth**-0.5))
        return self.stored[shape, depth]

    def shared(self, y):
        """An intermediate value, which sometimes gets a second user."""
        if y.rank and self.chance(0.1):
            self.values.append(y)
        return y

    def since(self, opset):
        require(self.op.opset >= opset)

    def step_transpose(self, x):
        return self.op("Transpose", x, perm=self.rng.permutation(x.rank).tolist())

    def step_reshape(self, x):
        parts, axis = [[a] for a in range(x.rank)], self.number(x.rank)
        merged = [a for part in parts[axis : axis + 2] for a in part]
        return self.pick(
            [
                lambda: self.op.reshape(x, [*parts[:axis], merged, *parts[axis + 2 :]]),
                lambda: self.op.reshape(x, [*parts[:axis], -1, *parts[axis + 2 :]]),
                lambda: self.op.reshape(x, [*parts[:axis], 2, -1, *parts[axis + 1 :]]),
                lambda: self.op.reshape(x, [parts[a] for a in self.rng.permutation(x.rank)]),
                lambda: self.op("Reshape", x, [0] * axis + [-1]),
                lambda: self.op("Flatten", x, axis=axis),
                lambda: self.op.along("Unsqueeze", x, [self.axis(x)]),
                lambda: self.op.along("Squeeze", x, [self.axis(x)]),
            ]
        )()

    def step_blocks(self, x):
        require(x.rank == 4)
        if x.size(1) % 4 == 0:
            return self.op("DepthToSpace", x, blocksize=2, mode=self.pick(["DCR", "CRD"]))
        require(not any(size % 2 for size in x.sizes(2) + x.sizes(3)))
        return self.op("SpaceToDepth", x, blocksize=2)

    def step_constant(self, x):
        axis = self.number(x.rank)
        shape = self.pick([(), (1,) * (x.rank + 1), (x.size(axis), *[1] * (x.rank - axis - 1))])
        if self.chance(0.15):
            return self.op("Div", x, abs(self.normal(shape)) + 0.5)
        other = self.weights(*shape) if self.chance(0.8) else self.pick([0.0, 1.0, -1.0])
        if self.chance(0.1) and len(shape) <= x.rank:
            return self.op("PRelu", x, other)
        kind = self.pick(["Add", "Mul"] * 3 + ["Sub", "Max", "Min"])
        return self.op(kind, *[x, other][:: self.pick([1, 1, -1])])

    def step_binary(self, x):
        other, kind = self.any_value(), self.pick(["Add", "Add", "Sub", "Max", "Mul", "Sum"])
        return self.op(kind, x, self.op("Sigmoid", other) if kind == "Mul" else other)

    def step_unary(self, x):
        kinds = ["Relu"] * 4 + ["Sigmoid", "Tanh", "LeakyRelu", "HardSigmoid", "Elu", "Selu", "Abs"]
        kinds += ["Softplus", "Softsign", "Erf", "Neg", "Atan", "Identity", "Clip"]
        kinds += ["HardSwish"] * (self.op.opset >= 14) + ["Gelu", "Mish"] * (self.op.opset >= 20)
        kind = self.pick(kinds)
        bounds = self.pick([(0.0, 6.0), (None, 0.5), (-1.0,), (0.0, 1.0)]) if kind == "Clip" else ()
        return self.op(kind, x, *bounds)

    def step_written_out_activation(self, x):
        op, half, three = self.op, self.pick([0.5, 0.5, 0.51]), self.pick([3.0, 3.0, 2.9])
        form = self.number(4)
        if form == 0:
            gate = op("Add", self.shared(op("Erf", op("Div", x, math.sqrt(2)))), 1.0)
        elif form == 1:
            inner = op("Add", x, op("Mul", op("Pow", x, 3.0), 0.044715))
            gate = op("Add", self.shared(op("Tanh", op("Mul", inner, 0.7978845608))), 1.0)
        elif form == 2:
            return op("Mul", x, self.shared(op("Sigmoid", op("Mul", x, 2 * half))))
        else:
            gate = self.shared(op("Clip", op("Add", x, three), 0.0, 6.0))
            return op("Div", op("Mul", x, gate) if self.chance(0.7) else gate, 6.0)
        first, second, third = (([x, gate, half])[i] for i in self.rng.permutation(3))
        return op("Mul", self.shared(op("Mul", first, second)), third)

    def step_written_out_norm(self, x):
        op, axes = self.op, self.pick([[-1], [-1], [self.axis(x)], list(range(x.rank))[1:] or [0]])
        if self.chance(0.7):
            x = self.shared(op("Sub", x, self.shared(op.along("ReduceMean", x, axes))))
        squares = op("Pow", x, 2.0) if self.chance(0.5) else op("Mul", x, x)
        deviation = op("Sqrt", op("Add", op.along("ReduceMean", squares, axes), 0.1))
        if self.chance(0.5):
            return op("Div", x, deviation)
        return op("Mul", x, op("Reciprocal", deviation))

    def step_norm(self, x):
        kind = self.pick(["BatchNormalization"] * 2 + ["InstanceNormalization", "Layer", "Group"])
        if kind == "Layer":
            self.since(17)
            gain, bias = (self.weights(x.size(-1)) for _ in range(2))
            return self.op("LayerNormalization", x, gain, bias, epsilon=0.1)
        require(x.rank >= 3)
        vectors = [self.weights(x.size(1)) for _ in range(2)]
        if kind == "Group":
            require(x.size(1) % 2 == 0)
            groups = self.op("Reshape", x, [0, 2, -1])
            y = self.op("InstanceNormalization", groups, [1.0, 1.0], [0.0, 0.0], epsilon=0.1)
            return self.op("Reshape", y, self.op("Shape", x), shapes=x.shapes)
        if kind == "BatchNormalization":
            vectors += [self.weights(x.size(1)), abs(self.normal(x.size(1))) + 0.5]
        return self.op(kind, x, *vectors, epsilon=0.1)

    def step_dense(self, x):
        depth, columns = x.size(-1), self.pick([1, 4, 16, 35, x.size(-1)])
        if x.rank != 2:
            return self.op("MatMul", x, self.weights(depth, columns, depth=depth))
        flipped = self.number(2)
        weights = self.weights(*[depth, columns][:: 1 - 2 * flipped], depth=depth)
        factors = {"alpha": self.pick([1.0, 0.5]), "beta": self.pick([1.0, 2.0])}
        return self.op("Gemm", x, weights, self.weights(columns), transB=flipped, **factors)

    def step_product(self, x):
        y = self.op("Tanh", x)
        if self.chance(0.3):
            self.since(12)
            require(x.rank >= 2)
            equation = self.pick(["...ij,...kj->...ik", "...ij,...ik->...kj", "...ij,...ij->...j"])
            y = self.op("Einsum", y, y, equation=equation)
        else:
            y = self.op("MatMul", *[y, self._swapped(y, -1, -2)][:: self.pick([1, -1])])
        return self.op("Tanh", self.op("Mul", y, 0.125))

    def _swapped(self, x, first, second):
        require(x.rank >= -min(first, second))
        order = list(range(x.rank))
        order[first], order[second] = order[second], order[first]
        return self.op("Transpose", x, perm=order)

    def step_attention(self, x):
        op, x = self.op, self.op("Tanh", x)
        operands = [op("Mul", x, 0.5), op("Sin", x), op("Cos", x)]
        q, k, v = (self._swapped(y, -3, -2) for y in operands) if self.chance(0.6) else operands
        keys = op("Mul", self._swapped(k, -1, -2), self.pick([1.0, 0.7]))
        scores = self.shared(op("MatMul", q, keys))
        count = op("Gather", op("Shape", q), -2)
        places = op("Range", 0, count, 1, shapes=[(n,) for n in q.sizes(-2)])
        later = op("Greater", places, op.along("Unsqueeze", places, [1]))
        for _ in range(self.number(3)):
            fill = self.pick([-np.inf, -3e38, -1e9, -3.0])
            scores = self.pick(
                [
                    lambda s, fill: op("Div", s, 2.0),
                    lambda s, fill: op("Add", s, op("Where", later, fill, 0.0)),
                    lambda s, fill: op("Where", later, fill, s),
                ]
            )(scores, fill)
        weights = self.shared(op("Softmax", scores, axis=-1))
        if self.chance(0.3):
            weights = op("Where", op("IsNaN", weights), 0.0, weights)
        return op("MatMul", weights, v)

    def _window(self, x, size):
        rank = x.rank - 2
        require(1 <= rank <= 3)
        window = {"kernel_shape": [size] * rank, "strides": [self.pick([1, 1, 2])] * rank}
        if self.chance(0.2) and size > 1:
            return window | {"auto_pad": self.pick(["SAME_UPPER", "SAME_LOWER"])}
        return window | {"pads": [self.number(min(size, 2)) for _ in range(2 * rank)]}

    def _padded_for(self, x, extent):
        if self.chance(0.3):
            before, after = ([0, 0, *self.rng.integers(0, 3, x.rank - 2)] for _ in range(2))
            x = self.op("Pad", x, before + after, self.pick([0.0, 0.0, 0.0, 1.0]))
        require(all(min(shape[2:]) >= extent for shape in x.shapes))
        return x

    def step_convolution(self, x):
        window = self._window(x, size := self.pick([1, 1, 2, 3, 3, 3]))
        channels, gap = x.size(1), self.pick([1, 1, 1, 2]) if "pads" in window else 1
        groups = self.pick([1, 1, 1, channels, math.gcd(channels, 2)])
        outputs, inputs = groups * self.pick([1, 2, channels // groups, 16]), channels // groups
        shape = window["kernel_shape"]
        weights = self.weights(outputs, inputs, *shape, depth=inputs * math.prod(shape))
        bias = [self.weights(outputs)] * self.number(2)
        x = self._padded_for(x, (size - 1) * gap + 1)
        return self.op(
            "Conv", x, weights, *bias, group=groups, dilations=[gap] * len(shape), **window
        )

    def step_transposed_convolution(self, x):
        window = self._window(x, self.pick([2, 3, 4]))
        channels, outputs = x.size(1), self.pick([1, 3, 4])
        weights = self.weights(channels, outputs, *window["kernel_shape"], depth=channels * 4)
        groups = self.pick([1, 1, channels])
        bias = [self.weights(outputs * groups)] * self.number(2)
        return self.op("ConvTranspose", x, weights, *bias, group=groups, **window)

    def step_pool(self, x):
        window = self._window(x, size := self.pick([2, 3]))
        kind = self.pick(["MaxPool", "MaxPool", "AveragePool", "GlobalAveragePool"])
        if kind == "GlobalAveragePool":
            return self.op(kind, x)
        if kind == "AveragePool":
            window["count_include_pad"] = self.number(2)
        x = self._padded_for(self.op("Relu", x) if self.chance(0.3) else x, size)
        return self.op(kind, x, **window)

    def step_resize(self, x):
        require(x.rank == 4)
        return self.op(
            "Resize",
            x,
            np.zeros(0, np.float32),
            [1.0, 1.0, *(self.pick([0.5, 1.0, 2.0, 2.0, 3.0]) for _ in range(2))],
            mode=self.pick(["nearest", "linear"]),
            coordinate_transformation_mode=self.pick(["half_pixel", "asymmetric"]),
            nearest_mode="floor",
        )

    def step_reduce(self, x):
        kind = self.pick(["ReduceMean", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL2"])
        axes = sorted({self.number(x.rank), self.number(x.rank)})
        return self.op.along(kind, x, axes, keepdims=self.number(2))

    def step_rows(self, x):
        if self.chance(0.3):
            options = {"exclusive": self.number(2), "reverse": self.number(2)}
            return self.op("CumSum", self.op("Mul", x, 0.25), self.axis(x), **options)
        return self.op(self.pick(["Softmax", "LogSoftmax"]), x, axis=self.axis(x))

    def step_pad(self, x):
        mode = self.pick(["constant", "edge", "reflect"])
        require(mode != "reflect" or min(map(min, x.shapes)) > 1)
        return self.op("Pad", x, self.rng.integers(0, 2, 2 * x.rank), mode=mode)

    def step_slice(self, x):
        bounds = self.pick([(0, _END, 1), (0, 2, 1), (1, -1, 1), (0, _END, 2), (-1, -_END, -1)])
        start, end, step = ([bound] for bound in bounds)
        return self.op("Slice", x, start, end, [self.axis(x)], step)

    def step_split(self, x):
        axis = self.axis(x)
        require(not any(size % 2 for size in x.sizes(axis)))
        count = {"num_outputs": 2} if self.op.opset >= 18 else {}
        first, second = self.op.several("Split", [x], 2, axis=axis, **count)
        return self.op("Mul", self.shared(first), self.op("Sigmoid", second))

    def step_concatenate(self, x):
        return self.op("Concat", x, self.any_value(), axis=self.axis(x))

    def step_gather(self, x):
        indices = self.pick([0, [-1, 0], [[0], [-1]]])
        return self.op("Gather", x, indices, axis=self.axis(x))

    def step_stretch(self, x):
        if self.chance(0.4):
            return self.op("Tile", x, self.rng.integers(1, 3, x.rank))
        small = self.op.along("ReduceMean", x, [self.axis(x)])
        return self.op("Expand", small, self.op("Shape", x), shapes=x.shapes)

    def step_measure(self, x):
        other = self.any_value()
        size = self.op("Cast", self.op.measured(other, self.axis(other)), to=TensorProto.FLOAT)
        return self.op("Div", x, self.op("Sqrt", size))

    def step_decide(self, x):
        """Comparisons and integers, of values in which rounding cannot tip them over."""
        op, exact = self.op, self.pick([y for y in self.values if y.exact])
        form, axis = self.number(4), self.axis(exact)
        if form == 0:
            return op("Where", op("Less", exact, 0.25), x, self.any_value())
        if form == 1:
            places = op("ArgMax", exact, axis=axis)
            return op("GatherElements", op("Tanh", exact), places, axis=axis)
        if form == 2:
            return op.several("TopK", [exact, [2]], 2, axis=axis, largest=self.number(2))[0]
        whole = op("Cast", op(self.pick(["Floor", "Round", "Sign"]), exact), to=TensorProto.INT32)
        whole = op(self.pick(["Mod", "Div", "Sub"]), whole, np.int32(2))
        return op("Add", x, op("Cast", whole, to=TensorProto.FLOAT))

    def step_branch(self, x):
        op, weights = self.op, self.weights(x.size(-1))
        flag = op("Less", op("Gather", op("Shape", self.values[0]), 0), 2)
        then_branch = op.subgraph(lambda: [op("Relu", op("Add", x, weights))])
        else_branch = op.subgraph(lambda: [op("Tanh", x)])
        branches = {"then_branch": then_branch, "else_branch": else_branch}
        return op.control("If", [flag], [x.shapes], **branches)[0]

    def step_loop(self, x):
        op, weights = self.op, self.weights(x.size(-1), x.size(-1), depth=x.size(-1))

        def body(index, going, state):
            state = op("Tanh", op("Add", op("MatMul", state, weights), x))
            return [going, state, state]

        inputs = [op.constant(2), op.constant(True), x]
        results = [x.shapes, tuple((2, *shape) for shape in x.shapes)]
        return self.pick(op.control("Loop", inputs, results, body=op.subgraph(body, *inputs)))

    def step_recurrence(self, x):
        require(x.rank == 3)
        kind, gates = self.pick([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
        direction = self.pick(["forward", "reverse", "bidirectional"])
        count, depth = 1 + (direction == "bidirectional"), x.size(2)
        weights = [self.weights(count, gates * 3, size, depth=size) for size in (depth, 3)]
        bias = self.weights(count, gates * 6)
        results = self.op.several(kind, [x, *weights, bias], 2, hidden_size=3, direction=direction)
        return self.pick(results)
