"""MiniLM with low-rank adapters and heads, in torch, and its export as an ONNX graph that holds only what was learned.

The encoder's own weights stay in the file that users download; the graph points at them there.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn
from torch.nn import functional

from nightfold.encoder import WIDTH
from nightfold.engines.embedded.inputs import FEATURES, HEADS
from nightfold.engines.embedded.network import ENCODER_FILE

RANK, LAYERS, ATTENTION_HEADS, HIDDEN = 24, 6, 12, 256
LEVELS = 64  # seven bits: eight overflow on processors without VNNI
LINEARS = (
    "attention.self.query",
    "attention.self.key",
    "attention.self.value",
    "attention.output.dense",
    "intermediate.dense",
    "output.dense",
)


class Base:
    """The downloaded, quantised encoder."""

    def __init__(self, path: Path) -> None:
        graph = onnx.load(path).graph
        self.content = path.read_bytes()
        self.arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        self.names = {
            node.name.strip("/").removesuffix("/MatMul_quant").replace("/", "."): node.input[1].removesuffix(
                "_quantized"
            )
            for node in graph.node
            if node.op_type == "MatMulInteger"
        }

    def parts(self, name: str) -> list[Any]:
        return [self.arrays[f"{self.names.get(name, name)}_{part}"] for part in ("quantized", "scale", "zero_point")]

    def weights(self, name: str) -> Tensor:
        quantized, scale, zero = self.parts(name)
        return torch.tensor((quantized.astype(np.float32) - zero) * scale)

    def parameter(self, name: str) -> nn.Parameter:
        return nn.Parameter(torch.tensor(self.arrays[name]))


class Adapted(nn.Module):
    def __init__(self, base: Base, name: str) -> None:
        super().__init__()
        self.name, self.frozen, self.bias = (
            name,
            base.weights(name).T.contiguous().bfloat16(),
            base.parameter(f"{name}.bias"),
        )
        outputs, inputs = self.frozen.shape
        self.down, self.up = (
            nn.Parameter(torch.randn(RANK, inputs) / inputs**0.5),
            nn.Parameter(torch.zeros(outputs, RANK)),
        )

    def forward(self, x: Tensor) -> Tensor:
        x = x.bfloat16()
        return torch.addmm(functional.linear(x, self.frozen, self.bias), functional.linear(x, self.down), self.up.T)


def _norm(base: Base, name: str) -> nn.LayerNorm:
    norm = nn.LayerNorm(WIDTH, eps=1e-12)
    norm.weight, norm.bias = base.parameter(f"{name}.LayerNorm.weight"), base.parameter(f"{name}.LayerNorm.bias")
    return norm


class Network(nn.Module):
    def __init__(self, base: Base) -> None:
        super().__init__()
        self.base = base
        self.words, self.positions, halves = (
            base.weights(f"embeddings.{n}_embeddings.weight") for n in ("word", "position", "token_type")
        )
        self.features = nn.Parameter(halves.repeat_interleave(FEATURES // 2, dim=0))
        layers = [f"encoder.layer.{n}" for n in range(LAYERS)]
        self.linears: Any = nn.ModuleList(
            nn.ModuleList(Adapted(base, f"{layer}.{n}") for n in LINEARS) for layer in layers
        )
        norms = ["embeddings", *(f"{layer}.{part}" for layer in layers for part in ("attention.output", "output"))]
        self.norms: Any = nn.ModuleList(_norm(base, name) for name in norms)
        self.hidden, self.heads = nn.Linear(WIDTH, HIDDEN), nn.Linear(HIDDEN, sum(map(len, HEADS.values())))

    def forward(self, ids: Tensor, features: Tensor) -> Tensor:
        batch, length = ids.shape
        mask = (ids > 0)[:, None, None, :]
        x = self.norms[0](self.words[ids] + self.positions[:length] + self.features[features]).flatten(0, 1)
        x = functional.dropout(x, 0.1, self.training)
        for n, (query, key, value, mix, widen, narrow) in enumerate(self.linears):
            with torch.autocast("cpu", torch.bfloat16):
                split = [
                    part(x).view(batch, length, ATTENTION_HEADS, -1).transpose(1, 2).float()
                    for part in (query, key, value)
                ]
            attended = (
                functional.scaled_dot_product_attention(split[0], split[1], split[2], mask)
                .transpose(1, 2)
                .reshape(x.shape)
            )
            with torch.autocast("cpu", torch.bfloat16):
                x = self.norms[2 * n + 1](x + mix(attended))
                x = self.norms[2 * n + 2](x + narrow(functional.gelu(widen(x))))
        scores: Tensor = self.heads(functional.gelu(self.hidden(functional.dropout(x, 0.1, self.training))))
        return scores.view(batch, length, -1)


class Export:
    def __init__(self, network: Network) -> None:
        self.network, self.base = network, network.base
        self.nodes: list[onnx.NodeProto] = []
        self.tensors: list[TensorProto] = []

    def node(self, operator: str, *inputs: str, domain: str = "", **attributes: Any) -> str:
        self.nodes.append(
            helper.make_node(operator, inputs, [name := f"n{len(self.nodes)}"], domain=domain, **attributes)
        )
        return name

    def constant(self, array: Any) -> str:
        self.tensors.append(numpy_helper.from_array(np.asarray(array), name := f"t{len(self.tensors)}"))
        return name

    def learned(self, tensor: Tensor) -> str:
        return self.node("Cast", self.constant(tensor.detach().half().contiguous().numpy()), to=TensorProto.FLOAT)

    def borrowed(self, name: str) -> list[str]:
        quantized, scale, zero = self.base.parts(name)
        names = [self.constant(array) for array in (quantized, scale, zero)]
        tensor = self.tensors[-3]
        onnx.external_data_helper.set_external_data(
            tensor, ENCODER_FILE, self.base.content.index(tensor.raw_data), quantized.nbytes
        )
        tensor.ClearField("raw_data")
        return names

    def embedding(self, name: str, indices: str) -> str:
        table, scale, zero = self.borrowed(f"embeddings.{name}_embeddings.weight")
        return self.node("DequantizeLinear", self.node("Gather", table, indices), scale, zero)

    def adapted(self, linear: Adapted, x: str) -> str:
        """The adapter is added to the frozen weights, which are quantised again: once, when the graph is loaded."""
        frozen, scale, zero = self.borrowed(linear.name)
        weights = self.node("Mul", self.node("Cast", frozen, to=TensorProto.FLOAT), scale)
        weights = self.node("Add", weights, self.node("MatMul", self.learned(linear.down.T), self.learned(linear.up.T)))
        peaks = self.node("ReduceMax", self.node("Abs", weights), self.constant([0]), keepdims=0)
        scale = self.node("Div", peaks, self.constant(np.float32(LEVELS)))
        merged = self.node("Cast", self.node("Round", self.node("Div", weights, scale)), to=TensorProto.INT8)
        return self.node(
            "DynamicQuantizeMatMul", x, merged, scale, zero, self.learned(linear.bias), domain="com.microsoft"
        )

    def norm(self, n: int, x: str, skipped: str) -> str:
        norm = self.network.norms[n]
        weight, bias = self.learned(norm.weight), self.learned(norm.bias)
        return self.node("LayerNormalization", self.node("Add", x, skipped), weight, bias, epsilon=1e-12)

    def dense(self, linear: nn.Linear, x: str) -> str:
        return self.node("Add", self.node("MatMul", x, self.learned(linear.weight.T)), self.learned(linear.bias))

    def save(self, path: Path) -> None:
        network = self.network
        placed = self.node("Add", self.embedding("word", "ids"), self.embedding("position", "positions"))
        x = self.norm(0, placed, self.node("Gather", self.learned(network.features), "features"))
        for n, (*projections, mix, widen, narrow) in enumerate(network.linears):
            split = [self.adapted(projection, x) for projection in projections]
            attended = self.node("MultiHeadAttention", *split, domain="com.microsoft", num_heads=ATTENTION_HEADS)
            x = self.norm(2 * n + 1, self.adapted(mix, attended), x)
            x = self.norm(2 * n + 2, self.adapted(narrow, self.node("Gelu", self.adapted(widen, x))), x)
        scores = self.dense(network.heads, self.node("Gelu", self.dense(network.hidden, x)))
        inputs = [
            helper.make_tensor_value_info(name, TensorProto.INT64, [1, "tokens"])
            for name in ("ids", "features", "positions")
        ]
        graph = helper.make_graph(
            self.nodes, "reader", inputs, [helper.make_tensor_value_info(scores, TensorProto.FLOAT, None)], self.tensors
        )
        operators = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        path.write_bytes(helper.make_model(graph, opset_imports=operators, ir_version=9).SerializeToString())
