"""The skull paper's generator in plain PyTorch, laid out as its published checkpoint is."""

from torch import nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        halves = [[nn.ReplicationPad3d(1), nn.Conv3d(256, 256, 3), nn.InstanceNorm3d(256)] for _ in range(2)]
        self.conv_block = nn.Sequential(*halves[0], nn.ReLU(True), nn.Dropout(0.5), *halves[1])

    def forward(self, x):
        return x + self.conv_block(x)


class PlainGenerator(nn.Module):
    def __init__(self):
        super().__init__()

        def stage(convolution):
            return convolution, nn.InstanceNorm3d(convolution.out_channels), nn.ReLU(True)

        self.model = nn.Sequential(
            nn.ReplicationPad3d(3),
            *stage(nn.Conv3d(1, 64, 7)),
            *stage(nn.Conv3d(64, 128, 3, 2, 1)),
            *stage(nn.Conv3d(128, 256, 3, 2, 1)),
            *(Block() for _ in range(9)),
            *stage(nn.ConvTranspose3d(256, 128, 3, 2, 1, 1)),
            *stage(nn.ConvTranspose3d(128, 64, 3, 2, 1, 1)),
            nn.ReplicationPad3d(3),
            nn.Conv3d(64, 1, 7),
            nn.Tanh(),
        )

    def forward(self, x):
        return self.model(x)
