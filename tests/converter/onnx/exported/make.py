"""Writes the models in this folder with PyTorch's exporter and with tf2onnx.

Each NAME.npz holds some runs of the model in its own framework, as RUN/in/I and RUN/out/I.
"""

from pathlib import Path

import numpy as np
import tensorflow as tf
import tf2onnx
import torch
from torch import nn

HERE = Path(__file__).parent
random = np.random.default_rng(0)


def noise(*shape):
    return random.standard_normal(shape, np.float32)


def save_runs(name, function, runs):
    arrays = {}
    for run, inputs in enumerate(runs):
        outputs = function(*inputs)
        outputs = outputs if isinstance(outputs, tuple | list) else [outputs]
        arrays |= {f"{run}/in/{i}": x for i, x in enumerate(inputs)}
        arrays |= {f"{run}/out/{i}": np.asarray(y) for i, y in enumerate(outputs)}
    np.savez_compressed(HERE / f"{name}.npz", **arrays)


def from_torch(name, module, runs, axes, *, script=False, **options):
    """`axes` names the free axes of each input."""
    module = torch.jit.script(module.eval()) if script else module.eval()
    names = [f"x{i}" for i in range(len(axes))]
    torch.onnx.export(
        module,
        tuple(map(torch.tensor, runs[0])),
        HERE / f"{name}.onnx",
        input_names=names,
        dynamic_axes=dict(zip(names, axes, strict=True)),
        opset_version=17,
        dynamo=False,
        **options,
    )
    with torch.no_grad():
        save_runs(name, lambda *inputs: module(*map(torch.tensor, inputs)), runs)


def from_tensorflow(name, function, runs, shapes):
    specs = [tf.TensorSpec(shape, x.dtype) for shape, x in zip(shapes, runs[0], strict=True)]
    traced = tf.function(function, input_signature=specs)
    tf2onnx.convert.from_function(traced, specs, opset=17, output_path=str(HERE / f"{name}.onnx"))
    save_runs(name, traced, runs)


class Lambda(nn.Module):
    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, *inputs):
        return self.function(*self.layers, *inputs)


def excite(linear, x):
    gates = torch.sigmoid(linear(x.mean((2, 3), keepdim=True).squeeze()))
    return x * gates.view(x.size(0), -1, 1, 1)


def read_line(convolution, lstm, x):
    return lstm(convolution(x).squeeze(2).permute(2, 0, 1))[0]


class RunningTotal(nn.Module):
    def forward(self, x):
        total = torch.tensor(0.0)
        for i in range(x.size(0)):
            total = total + x[i]
        return total * 2


class Recurrence(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(3, 3)

    def forward(self, x):
        hidden, steps = torch.zeros(x.size(1), 3), []
        for item in x.unbind(0):
            hidden = torch.tanh(self.linear(hidden) + item)
            steps.append(hidden)
        return torch.stack(steps), hidden


class Halving(nn.Module):
    def forward(self, x):
        for i in range(x.size(0)):
            while bool(x[i].abs().sum() > 1):
                x = x / 2
        return x


def tensor_array(x):
    items = tf.TensorArray(tf.float32, size=tf.shape(x)[0])
    hidden = tf.zeros([3])
    for i in tf.range(tf.shape(x)[0]):
        hidden = tf.tanh(hidden + x[i])
        items = items.write(i, hidden)
    return items.stack()


def growing(x):
    loop = tf.while_loop(
        lambda y: tf.shape(y)[0] < 7,
        lambda y: [tf.concat([y, y[-1:] * 2], 0)],
        [x],
        shape_invariants=[tf.TensorShape([None, 3])],
    )
    return loop[0]


def make_from_torch():
    torch.manual_seed(0)
    batch, images = {0: "batch"}, [(noise(2, 3, 4, 4),), (noise(1, 3, 4, 4),)]
    head = Lambda(lambda f, x: f(x.mean((2, 3), keepdim=True).squeeze()), nn.Linear(3, 2))
    from_torch("squeezed_head", head, images, [batch])
    from_torch("squeeze_and_excite", Lambda(excite, nn.Linear(3, 3)), images, [batch])
    reader = Lambda(read_line, nn.Conv2d(3, 2, (4, 2)), nn.LSTM(2, 2))
    from_torch("line_reader", reader, images, [{0: "batch", 2: "height", 3: "width"}])
    rows = [(noise(4, 3),), (noise(1, 3),), (noise(0, 3),)]
    from_torch("squeezed_axis", Lambda(lambda x: x.squeeze(0).exp()), rows, [batch])
    from_torch("running_total", RunningTotal(), rows, [batch], script=True)
    from_torch("halving", Halving(), rows, [batch], script=True)
    steps = [(noise(4, 2, 3),), (noise(1, 1, 3),)]
    from_torch("recurrence", Recurrence(), steps, [{0: "time", 1: "batch"}], script=True)
    repeats = [(noise(3, 2, 2), np.int64([2, 0, 3])), (noise(1, 2, 2), np.int64([2]))]
    repeat = Lambda(lambda x, counts: x.repeat_interleave(counts, 0))
    from_torch("repeat_interleave", repeat, repeats, [batch, batch])
    repeats = [(noise(2, 3, 2), np.int64([2, 1, 3])), (noise(1, 2, 2), np.int64([0, 2]))]
    repeat = Lambda(lambda x, counts: x.repeat_interleave(counts, 1))
    from_torch("length_regulator", repeat, repeats, [{0: "batch", 1: "time"}, {0: "time"}])
    bags = [(np.int64([1, 2, 3, 8]), np.int64(starts)) for starts in ([0, 1], [0, 0, 3, 4])]
    for mode in "mean", "sum":
        bag = nn.EmbeddingBag(9, 2, mode=mode)
        from_torch(f"embedding_bag_{mode}", bag, bags, [{0: "n"}, {0: "n"}])
    towers = Lambda(lambda f, g, a, b: f(a) @ g(b).T, nn.Linear(3, 2), nn.Linear(3, 2))
    from_torch("two_towers", towers, [(noise(2, 3), noise(5, 3))], [batch, batch])
    network = nn.Sequential(nn.Conv2d(3, 2, 3), nn.ReLU(), nn.Flatten(), nn.Linear(8, 2))
    from_torch("listed_weights", network, images, [batch], keep_initializers_as_inputs=True)


def make_from_tensorflow():
    rows = [(noise(4, 3),), (noise(1, 3),)]
    from_tensorflow("tf_tensor_array", tensor_array, rows, [[None, 3]])
    from_tensorflow("tf_map", lambda x: tf.map_fn(tf.cumsum, x), rows, [[None, 3]])
    from_tensorflow("tf_growing", growing, [*rows, (noise(8, 3),)], [[None, 3]])
    from_tensorflow("tf_squeeze", lambda x: tf.squeeze(x) + 1, rows, [[None, 3]])


if __name__ == "__main__":
    make_from_torch()
    make_from_tensorflow()
