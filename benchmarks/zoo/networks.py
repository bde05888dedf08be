"""Three kinds of network that the zoo has no published model of, in PyTorch with seeded weights.

Each has the layers that are usual for its kind, and the size of one that would run on a phone.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


def convolution(
    inputs: int, outputs: int, size: int = 3, stride: int = 1, activation: type[nn.Module] = nn.SiLU
) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), activation())


class PartialBlock(nn.Module):
    """Half of the channels pass through residual blocks, and every stage's result is joined."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1) -> None:
        super().__init__()
        half = outputs // 2
        self.enter = convolution(inputs, outputs, 1)
        self.blocks = nn.ModuleList(
            nn.Sequential(convolution(half, half), convolution(half, half)) for _ in range(depth)
        )
        self.leave = convolution((2 + depth) * half, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.enter(x).chunk(2, 1))
        for block in self.blocks:
            parts.append(parts[-1] + block(parts[-1]))
        return self.leave(torch.cat(parts, 1))


class Detector(nn.Module):
    """A single-stage detector in YOLO's manner: a backbone, a feature pyramid and three heads."""

    def __init__(self, classes: int = 80) -> None:
        super().__init__()
        self.stem = convolution(3, 16, stride=2)
        self.stages = nn.ModuleList(
            nn.Sequential(convolution(width // 2, width, stride=2), PartialBlock(width, width, n))
            for width, n in ((32, 1), (64, 2), (128, 2), (256, 1))
        )
        self.narrow, self.pooled = convolution(256, 128, 1), convolution(512, 256, 1)
        self.merges = nn.ModuleList([PartialBlock(384, 128), PartialBlock(192, 64)])
        self.heads = nn.ModuleList(
            nn.Sequential(
                convolution(width, 64), convolution(64, 64), nn.Conv2d(64, 4 + classes, 1)
            )
            for width in (256, 128, 64)
        )

    def forward(self, image: Tensor) -> tuple[Tensor]:
        features = [self.stem(image)]
        for stage in self.stages:
            features.append(stage(features[-1]))
        pools = [self.narrow(features.pop())]
        for _ in range(3):
            pools.append(functional.max_pool2d(pools[-1], 5, 1, 2))
        levels = [self.pooled(torch.cat(pools, 1))]
        for merge in self.merges:
            larger = functional.interpolate(levels[-1], scale_factor=2.0)
            levels.append(merge(torch.cat([larger, features.pop()], 1)))
        places = [head(x).flatten(2) for head, x in zip(self.heads, levels, strict=True)]
        found = torch.cat(places, 2)
        return (torch.cat([found[:, :4], found[:, 4:].sigmoid()], 1),)


class Segmenter(nn.Module):
    """A U-Net. Its decoder enlarges by transposed convolutions and by resizing, in turns."""

    def __init__(self, classes: int = 4) -> None:
        super().__init__()

        def block(inputs: int, outputs: int) -> nn.Module:
            return nn.Sequential(
                convolution(inputs, outputs, activation=nn.ReLU),
                convolution(outputs, outputs, activation=nn.ReLU),
            )

        def enlarge(level: int, inputs: int, outputs: int) -> nn.Module:
            if level % 2:
                return nn.ConvTranspose2d(inputs, outputs, 2, 2)
            resize = nn.Upsample(scale_factor=2.0, mode="bilinear")
            return nn.Sequential(nn.Conv2d(inputs, outputs, 1), nn.PReLU(outputs), resize)

        widths = [16, 32, 64, 128, 256]
        upwards = list(pairwise(reversed(widths)))
        self.encoder = nn.ModuleList(block(*pair) for pair in pairwise([3, *widths]))
        self.enlarge = nn.ModuleList(enlarge(level, *pair) for level, pair in enumerate(upwards))
        self.decoder = nn.ModuleList(block(*pair) for pair in upwards)
        self.classify = nn.Conv2d(widths[0], classes, 1)

    def forward(self, image: Tensor) -> tuple[Tensor]:
        skipped = [self.encoder[0](image)]
        for block in self.encoder[1:]:
            skipped.append(block(functional.max_pool2d(skipped[-1], 2)))
        x = skipped.pop()
        for enlarge, block in zip(self.enlarge, self.decoder, strict=True):
            x = block(torch.cat([skipped.pop(), enlarge(x)], 1))
        return (self.classify(x),)


class SoundClassifier(nn.Module):
    """One second of samples through a strided filter bank, and then separable 1-D convolutions."""

    def __init__(self, width: int = 64, classes: int = 35) -> None:
        super().__init__()

        def separable(size: int, dilation: int) -> nn.Module:
            return nn.Sequential(
                nn.Conv1d(width, width, size, 1, size // 2 * dilation, dilation, groups=width),
                nn.Conv1d(width, width, 1),
                nn.BatchNorm1d(width),
            )

        self.filters = nn.Sequential(
            nn.Conv1d(1, width, 80, 16), nn.BatchNorm1d(width), nn.ReLU(), nn.MaxPool1d(4)
        )
        self.blocks = nn.ModuleList(map(separable, (11, 13, 15, 17, 29), (1, 1, 1, 1, 2)))
        self.mix = nn.Sequential(nn.Conv1d(width, 2 * width, 3, 2, 1), nn.ReLU())
        self.classify = nn.Linear(2 * width, classes)

    def forward(self, samples: Tensor) -> tuple[Tensor]:
        x = self.filters(samples)
        for block in self.blocks:
            x = (x + block(x)).relu()
        return (self.classify(self.mix(x).mean(2)),)


def seeded(kind: type[nn.Module], sample: Tensor) -> nn.Module:
    """With batch-norm statistics fitted to the sample, so that no layer is dead."""
    torch.manual_seed(0)
    network = kind()
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            layer.momentum = 1.0
            nn.init.ones_(layer.bias)  # centred on zero, a random net amplifies rounding
    with torch.no_grad():
        network(sample)
    return network
