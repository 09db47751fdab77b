"""ResNet-18, -50 and -101 (He et al. 2016), with torchvision's stride on the 3×3."""

from flax import nnx
from jax import Array

from jmriqa.networks.layers import IMAGENET, Backbone, Conv, Stem, relu, through


class Block(nnx.Module):
    def __init__(self, inputs: int, width: int, stride: int, bottleneck: bool) -> None:
        self.outputs = width * 4 if bottleneck else width
        if bottleneck:
            convs = [Conv(inputs, width), Conv(width, width, 3, stride)]
        else:
            convs = [Conv(inputs, width, 3, stride)]
        last = Conv(width, self.outputs, 1 if bottleneck else 3, activation=None)
        self.convs = nnx.List([*convs, last])
        reshapes = stride > 1 or inputs != self.outputs
        self.downsample = nnx.data(
            Conv(inputs, self.outputs, 1, stride, activation=None) if reshapes else None
        )

    def __call__(self, x: Array) -> Array:
        shortcut = x if self.downsample is None else self.downsample(x)
        return relu(through(self.convs, x) + shortcut)


class ResNet(Backbone):
    """With fewer than four `stages` it stops early, and gives fewer maps."""

    def __init__(self, depths: tuple[int, ...], bottleneck: bool, stages: int = 4) -> None:
        self.architecture = f"resnet{2 + sum(depths) * (2 + bottleneck)}"
        self.architecture += f"_stage{stages}" * (stages < 4)
        self.stem = Stem(64, 7, IMAGENET, pooled=True)
        self.stages = nnx.List[nnx.List[Block]]()
        inputs = 64
        for stage, depth in enumerate(depths[:stages]):
            self.stages.append(nnx.List())
            for index in range(depth):
                block = Block(inputs, 64 << stage, 2 if stage and not index else 1, bottleneck)
                self.stages[stage].append(block)
                inputs = block.outputs
        self.widths = tuple(stage[-1].outputs for stage in self.stages[1:])

    def to_stride_8(self, x: Array) -> Array:
        return through([*self.stages[0], *self.stages[1]], self.stem(x))

    def from_stride_8(self, x: Array) -> list[Array]:
        maps = [x]
        for stage in self.stages[2:]:
            maps.append(through(stage, maps[-1]))
        return maps[1:]
