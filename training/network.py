"""MiniLM with low-rank adapters and heads, in torch, and its export as an ONNX graph of only what was learned.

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

from nightfold.engines.embedded.inputs import FEATURES, OUTPUTS
from nightfold.engines.embedded.network import ENCODER_FILE

RANK, LAYERS, ATTENTION_HEADS, HIDDEN = 48, 6, 12, 384
ROWS = 64  # a batch is padded to a multiple of it, since torch compiles a bfloat16 product for each new shape
LEVELS = 64  # seven bits: eight overflow on processors without VNNI
# The frozen matrices behind each adapter of a layer. Query, key and value share one.
LINEARS = (
    ("attention.self.query", "attention.self.key", "attention.self.value"),
    ("attention.output.dense",),
    ("intermediate.dense",),
    ("output.dense",),
)


class Frozen:
    """The downloaded, quantised encoder."""

    def __init__(self, path: Path) -> None:
        graph = onnx.load(path).graph
        self.content = path.read_bytes()
        self.arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        self.matrices = {
            node.name.strip("/").removesuffix("/MatMul_quant").replace("/", "."): node.input[1]
            for node in graph.node
            if node.op_type == "MatMulInteger"
        }

    def parts(self, name: str) -> list[Any]:
        stored = self.matrices.get(name, name).removesuffix("_quantized")
        return [self.arrays[f"{stored}_{part}"] for part in ("quantized", "scale", "zero_point")]

    def matrix(self, name: str) -> Tensor:
        quantized, scale, zero = self.parts(name)
        return torch.tensor((quantized.astype(np.float32) - zero) * scale)

    def vector(self, name: str) -> Tensor:
        return torch.tensor(self.arrays[name])


class Adapted(nn.Module):
    def __init__(self, frozen: Frozen, names: list[str]) -> None:
        super().__init__()
        self.names, self.frozen = names, torch.cat([frozen.matrix(name).T for name in names]).bfloat16().contiguous()
        self.bias = nn.Parameter(torch.cat([frozen.vector(f"{name}.bias") for name in names]))
        outputs, inputs = self.frozen.shape
        self.down = nn.Parameter(torch.randn(RANK, inputs) / inputs**0.5)
        self.up = nn.Parameter(torch.zeros(outputs, RANK))

    def forward(self, x: Tensor) -> Tensor:
        x = x.bfloat16()
        frozen = functional.linear(x, self.frozen, self.bias.bfloat16())
        return frozen.addmm_(functional.linear(x, self.down.bfloat16()), self.up.bfloat16().T)


def _norm(frozen: Frozen, name: str) -> nn.LayerNorm:
    weight, bias = (nn.Parameter(frozen.vector(f"{name}.LayerNorm.{part}")) for part in ("weight", "bias"))
    norm = nn.LayerNorm(len(weight), eps=1e-12)
    norm.weight, norm.bias = weight, bias
    return norm


class Network(nn.Module):
    def __init__(self, frozen: Frozen) -> None:
        super().__init__()
        self.frozen = frozen
        self.words, self.positions, halves = (
            frozen.matrix(f"embeddings.{name}_embeddings.weight") for name in ("word", "position", "token_type")
        )
        self.features = nn.Parameter(halves[[0, 1, 0]].repeat_interleave(FEATURES // 3, dim=0))
        layers = [f"encoder.layer.{n}" for n in range(LAYERS)]
        self.linears: Any = nn.ModuleList(
            nn.ModuleList(Adapted(frozen, [f"{layer}.{name}" for name in names]) for names in LINEARS)
            for layer in layers
        )
        norms = ["embeddings", *(f"{layer}.{part}" for layer in layers for part in ("attention.output", "output"))]
        self.norms: Any = nn.ModuleList(_norm(frozen, name) for name in norms)
        self.hidden, self.heads = nn.Linear(self.words.shape[1], HIDDEN), nn.Linear(HIDDEN, OUTPUTS)

    def groups(self) -> list[list[nn.Parameter]]:
        """The heads, the adapters, and the encoder's own biases and norms."""
        adapted = [linear for layer in self.linears for linear in layer]
        return [
            [*self.hidden.parameters(), *self.heads.parameters()],
            [self.features, *(matrix for linear in adapted for matrix in (linear.down, linear.up))],
            [*self.norms.parameters(), *(linear.bias for linear in adapted)],
        ]

    def forward(self, ids: Tensor, features: Tensor) -> Tensor:
        batch, length = ids.shape
        padding = torch.where(ids > 0, 0.0, -1e4)[:, None, None, :]
        x = self.norms[0](self.words[ids] + self.positions[:length] + self.features[features]).flatten(0, 1)
        used, spare = batch * length, (0, 0, 0, -batch * length % ROWS)
        x = functional.pad(functional.dropout(x, 0.05, self.training), spare)
        for n, (project, mix, widen, narrow) in enumerate(self.linears):
            split = project(x)[:used].view(batch, length, 3, ATTENTION_HEADS, -1).permute(2, 0, 3, 1, 4)
            query, key, value = split.to(torch.float32, memory_format=torch.contiguous_format)
            # Written out, this is faster on a CPU than scaled_dot_product_attention.
            attention = torch.add(padding, query @ key.mT, alpha=query.shape[-1] ** -0.5).softmax(-1)
            attended = (attention @ value).bfloat16().transpose(1, 2).reshape(used, -1)
            x = self.norms[2 * n + 1](x + mix(functional.pad(attended, spare)))
            x = self.norms[2 * n + 2](x + narrow(functional.gelu(widen(x))))
        scores: Tensor = self.heads(functional.gelu(self.hidden(functional.dropout(x, 0.1, self.training))))
        return scores[:used].view(batch, length, -1)


class Export:
    def __init__(self, network: Network) -> None:
        self.network = network
        self.nodes: list[onnx.NodeProto] = []
        self.tensors: list[TensorProto] = []

    def node(self, operator: str, *inputs: str, domain: str = "", **attributes: Any) -> str:
        name = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], domain=domain, **attributes))
        return name

    def constant(self, array: Any) -> str:
        self.tensors.append(numpy_helper.from_array(np.asarray(array), name := f"t{len(self.tensors)}"))
        return name

    def learned(self, tensor: Tensor) -> str:
        return self.node("Cast", self.constant(tensor.detach().half().contiguous().numpy()), to=TensorProto.FLOAT)

    def borrowed(self, name: str) -> list[str]:
        """The names of a frozen matrix, its scale and its zero point."""
        parts = self.network.frozen.parts(name)
        names, tensor = [self.constant(array) for array in parts], self.tensors[-3]
        offset = self.network.frozen.content.index(tensor.raw_data)
        onnx.external_data_helper.set_external_data(tensor, ENCODER_FILE, offset, parts[0].nbytes)
        tensor.ClearField("raw_data")
        return names

    def embedding(self, name: str, indices: str) -> str:
        table, scale, zero = self.borrowed(f"embeddings.{name}_embeddings.weight")
        return self.node("DequantizeLinear", self.node("Gather", table, indices), scale, zero)

    def adapted(self, linear: Adapted, x: str) -> list[str]:
        """The adapter is added to each frozen matrix, and the sum quantised: once, when the graph is loaded."""
        down, count, results = self.learned(linear.down.T), len(linear.names), []
        for name, up, bias in zip(linear.names, linear.up.chunk(count), linear.bias.chunk(count), strict=True):
            quantized, scale, zero = self.borrowed(name)
            frozen = self.node("Mul", self.node("Cast", quantized, to=TensorProto.FLOAT), scale)
            weights = self.node("Add", frozen, self.node("MatMul", down, self.learned(up.T)))
            peaks = self.node("ReduceMax", self.node("Abs", weights), self.constant([0]), keepdims=0)
            scale = self.node("Div", peaks, self.constant(np.float32(LEVELS)))
            merged = self.node("Cast", self.node("Round", self.node("Div", weights, scale)), to=TensorProto.INT8)
            inputs = x, merged, scale, zero, self.learned(bias)
            results.append(self.node("DynamicQuantizeMatMul", *inputs, domain="com.microsoft"))
        return results

    def norm(self, n: int, x: str, skipped: str) -> str:
        norm = self.network.norms[n]
        weight, bias = self.learned(norm.weight), self.learned(norm.bias)
        return self.node("LayerNormalization", self.node("Add", x, skipped), weight, bias, epsilon=1e-12)

    def dense(self, linear: nn.Linear, x: str) -> str:
        return self.node("Add", self.node("MatMul", x, self.learned(linear.weight.T)), self.learned(linear.bias))

    def save(self, path: Path) -> None:
        network = self.network
        words, places = self.embedding("word", "ids"), self.embedding("position", "positions")
        x = self.norm(
            0, self.node("Add", words, places), self.node("Gather", self.learned(network.features), "features")
        )
        for n, (project, mix, widen, narrow) in enumerate(network.linears):
            split = self.adapted(project, x)
            attended = self.node("MultiHeadAttention", *split, domain="com.microsoft", num_heads=ATTENTION_HEADS)
            x = self.norm(2 * n + 1, self.adapted(mix, attended)[0], x)
            x = self.norm(2 * n + 2, self.adapted(narrow, self.node("Gelu", *self.adapted(widen, x)))[0], x)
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
