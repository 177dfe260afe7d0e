import torch
from torch import nn
from torch.nn import functional as F

CHANGED = False


class Printer(nn.Module):
    def forward(self, x):
        y = self.scale(x.sin())
        return y.cos() + 1

    def scale(self, y):
        if CHANGED:
            print(end="")
        return y * 2


class Looper(nn.Module):
    def forward(self, x):
        for _ in range(3):
            x = x.sin() * 2
            if CHANGED:
                x = x + len(x.tolist())
        return x


class Plain(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.Linear(256, 256)

    def forward(self, x):
        return self.up(x).relu()


class Attention(nn.Module):
    def forward(self, x):
        if CHANGED:
            with nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH):
                return F.scaled_dot_product_attention(x, x, x)
        return F.scaled_dot_product_attention(x, x, x)


# The logs cite these lines by number, so the file stays as it ran.
# ruff: noqa: F401, N812
