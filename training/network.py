"""The engine's network in torch: the published encoder, frozen, with low-rank adapters and heads."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from nightfold.engines.embedded import deberta
from nightfold.engines.embedded.deberta import ATTENTION_HEADS, ATTENTION_SCALE, LAYERS, LINEARS, WIDTH, Deberta
from nightfold.engines.embedded.inputs import EARLY_WIDTH, FEATURES, OUTPUTS

RANK = 48
ROWS = 64  # a batch is padded to a multiple of it, since torch compiles a bfloat16 product for each new shape
Named = Iterator[tuple[str, Tensor]]


class Adapted(nn.Module):
    def __init__(self, published: dict[str, Tensor], names: list[str], rank: int = RANK) -> None:
        super().__init__()
        self.names, self.frozen = names, torch.cat([published[f"{name}.weight"] for name in names]).bfloat16()
        self.bias = nn.Parameter(torch.cat([published[f"{name}.bias"] for name in names]))
        outputs, inputs = self.frozen.shape
        self.down = nn.Parameter(torch.randn(rank, inputs) / inputs**0.5)
        self.up = nn.Parameter(torch.zeros(outputs, rank))

    def forward(self, x: Tensor) -> Tensor:
        x = x.bfloat16()
        frozen = functional.linear(x, self.frozen, self.bias.bfloat16())
        return frozen.addmm_(functional.linear(x, self.down.bfloat16()), self.up.bfloat16().T)

    def learned(self) -> Named:
        yield from ((f"{name}.down", self.down) for name in self.names)
        for part, tensor in (("up", self.up), ("bias", self.bias)):
            yield from zip((f"{name}.{part}" for name in self.names), tensor.chunk(len(self.names)), strict=True)


class Norm(nn.Module):
    def __init__(self, published: dict[str, Tensor], name: str) -> None:
        super().__init__()
        self.name = f"{name}.LayerNorm"
        self.weight, self.bias = (nn.Parameter(published[f"{self.name}.{part}"]) for part in ("weight", "bias"))

    def forward(self, x: Tensor) -> Tensor:
        return functional.layer_norm(x, (WIDTH,), self.weight, self.bias, deberta.EPSILON)

    def learned(self) -> Named:
        return self.named_parameters(self.name)


class Block(nn.Module):
    """A transformer's layer, but for its attention. `x` has a row for each token of each text, and some to spare."""

    def __init__(self, published: dict[str, Tensor], layer: str, attention: Sequence[str], rank: int = RANK) -> None:
        super().__init__()
        self.project, self.mix, self.widen, self.narrow = (
            Adapted(published, [f"{layer}.{name}" for name in names], rank) for names in (attention, *LINEARS[1:])
        )
        self.mixed, self.narrowed = (Norm(published, f"{layer}.{name}") for name in ("attention.output", "output"))

    def after_attention(self, x: Tensor, attended: Tensor) -> Tensor:
        x = self.mixed(x + self.mix(functional.pad(attended, (0, 0, 0, len(x) - len(attended)))))
        result: Tensor = self.narrowed(x + self.narrow(functional.gelu(self.widen(x))))
        return result


class Layer(Block):
    def __init__(self, published: dict[str, Tensor], layer: str) -> None:
        super().__init__(published, layer, LINEARS[0])
        self.by_distance = [published[f"{name}.distances"].bfloat16() for name in self.project.names[:2]]

    def forward(self, x: Tensor, padding: Tensor, distances: Tensor) -> Tensor:
        _, batch, length, _ = distances.shape
        split = self.project(x)[: batch * length].view(batch, length, 3, ATTENTION_HEADS, -1)
        query, key, value = split.permute(2, 3, 0, 1, 4).contiguous()
        there, back = (
            (vectors.flatten(1, 2) @ table).unflatten(1, (batch, length)).gather(-1, distances)
            for vectors, table in zip((query, key), self.by_distance, strict=True)
        )
        attention = torch.add(there + back.mT + padding, query @ key.mT, alpha=ATTENTION_SCALE).softmax(-1)
        return self.after_attention(x, (attention @ value).permute(1, 2, 0, 3).reshape(batch * length, -1))


class Heads(nn.Module):
    def __init__(self, width: int, outputs: int) -> None:
        super().__init__()
        self.hidden, self.heads = nn.Linear(WIDTH, width), nn.Linear(width, outputs)

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast("cpu"):
            scores: Tensor = self.heads(functional.gelu(self.hidden(x)))
        return scores.float()


class Network(nn.Module):
    def __init__(self, encoder: Deberta) -> None:
        super().__init__()
        published = {name: torch.tensor(array) for name, array in encoder.weights().items()}
        self.words = torch.tensor(encoder.file.get_tensor(deberta.WORDS))
        self.features = nn.Parameter(torch.zeros(FEATURES, WIDTH))
        self.embedded = Norm(published, "deberta.embeddings")
        self.layers: Any = nn.ModuleList(Layer(published, layer) for layer in LAYERS)
        self.early, self.last = Heads(EARLY_WIDTH, 1), Heads(2 * WIDTH, OUTPUTS)

    def groups(self) -> list[list[nn.Parameter]]:
        """The adapters, the heads, and the encoder's own biases and norms."""
        adapted = [module for module in self.modules() if isinstance(module, Adapted)]
        norms = [module for module in self.modules() if isinstance(module, Norm)]
        return [
            [matrix for linear in adapted for matrix in (linear.down, linear.up)],
            [self.features, *self.early.parameters(), *self.last.parameters()],
            [*(parameter for norm in norms for parameter in norm.parameters()), *(linear.bias for linear in adapted)],
        ]

    def learned(self) -> dict[str, Tensor]:
        """Views of the parameters, named as the engine's graph names them."""
        named = [
            ("features", self.features),
            *self.early.named_parameters("early"),
            *self.last.named_parameters("last"),
            *(pair for module in self.modules() if isinstance(module, Adapted | Norm) for pair in module.learned()),
        ]
        return {name: tensor.detach() for name, tensor in named}

    def forward(self, ids: Tensor, features: Tensor) -> Tensor:
        """For each token: its OUTPUTS, and then the early layers' odds that it is inside a claim."""
        batch, length = ids.shape
        padding = torch.where(ids > 0, 0.0, -1e4)[:, None, :].bfloat16()
        distances = torch.tensor(deberta.distances(length)).expand(ATTENTION_HEADS, batch, -1, -1)
        x = (self.embedded(self.words[ids]) + self.features[features]).flatten(0, 1)
        x = functional.pad(x, (0, 0, 0, -len(x) % ROWS))
        for n, layer in enumerate(self.layers, 1):
            x = layer(x, padding, distances)
            if n == deberta.EARLY_LAYERS:
                early = self.early(x)
        return torch.cat([self.last(x), early], -1)[: batch * length].view(batch, length, -1)
