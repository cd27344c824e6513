"""Writes the operators of the reranker and of the engine's network, without any weights. Nothing is trained.

    python training/graphs.py

Each weight is named as in the published file. nightfold/transformer.py supplies them when it loads a graph.
"""

from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from nightfold.engines.embedded import deberta, network
from nightfold.engines.embedded.inputs import EARLY_WIDTH, OUTPUTS
from nightfold.query.search import reranker
from nightfold.transformer import SCALE

WIDTH, INNER_WIDTH = 384, 1536  # of both models


class Graph:
    def __init__(self, epsilon: float) -> None:
        self.epsilon = epsilon
        self.nodes: list[onnx.NodeProto] = []
        self.tensors = [numpy_helper.from_array(np.int8(0), "zero")]

    def constant(self, *numbers: int) -> str:
        self.tensors.append(numpy_helper.from_array(np.array(numbers), name := f"c{len(self.tensors)}"))
        return name

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [name := f"n{len(self.nodes)}"], **attributes))
        return name

    def weight(self, name: str, *shape: int, kind: int = TensorProto.FLOAT) -> str:
        tensor = TensorProto(name=name, dims=shape, data_type=kind, data_location=TensorProto.EXTERNAL)
        tensor.external_data.add(key="location", value="supplied")
        self.tensors.append(tensor)
        return name

    def linear(self, name: str, x: str, inputs: int = WIDTH, outputs: int = WIDTH) -> str:
        weights = self.weight(f"{name}.weight", inputs, outputs, kind=TensorProto.INT8)
        scale, bias = self.weight(f"{name}.weight{SCALE}", outputs), self.weight(f"{name}.bias", outputs)
        return self.node("DynamicQuantizeMatMul", x, weights, scale, "zero", bias, domain="com.microsoft")

    def norm(self, name: str, x: str) -> str:
        weight, bias = (self.weight(f"{name}.LayerNorm.{part}", WIDTH) for part in ("weight", "bias"))
        return self.node("LayerNormalization", x, weight, bias, epsilon=self.epsilon)

    def rest_of_layer(self, name: str, x: str, attended: str) -> str:
        mixed = self.linear(f"{name}.attention.output.dense", attended)
        x = self.norm(f"{name}.attention.output", self.node("Add", x, mixed))
        inner = self.node("Gelu", self.linear(f"{name}.intermediate.dense", x, outputs=INNER_WIDTH))
        narrowed = self.linear(f"{name}.output.dense", inner, inputs=INNER_WIDTH)
        return self.norm(f"{name}.output", self.node("Add", x, narrowed))

    def save(self, path: Path, inputs: list[onnx.ValueInfoProto], output: str) -> None:
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)]
        model = helper.make_model(
            helper.make_graph(self.nodes, path.stem, inputs, outputs, self.tensors),
            opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)],
            ir_version=9,
        )
        path.write_bytes(model.SerializeToString())


def _vectors(name: str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, "tokens", WIDTH])


def write_reranker(path: Path) -> None:
    graph = Graph(1e-12)
    x = graph.norm("bert.embeddings", "embeddings")
    settings = {"domain": "com.microsoft", "num_heads": reranker.ATTENTION_HEADS}
    for name in reranker.LAYERS:
        key, value = (graph.linear(f"{name}.attention.self.{part}", x) for part in ("key", "value"))
        if name == reranker.LAYERS[-1]:  # the score is read from the first token alone
            x = graph.node("Gather", x, graph.constant(0), axis=1)
        query = graph.linear(f"{name}.attention.self.query", x)
        attended = graph.node("MultiHeadAttention", query, key, value, **settings)
        x = graph.rest_of_layer(name, x, attended)
    score = graph.linear("classifier", graph.node("Tanh", graph.linear("bert.pooler.dense", x)), outputs=1)
    graph.save(path, [_vectors("embeddings")], score)


def _by_distance(graph: Graph, name: str, vectors: str) -> str:
    """How much each token's query, or key, attends to the distance at which each other token stands."""
    heads = deberta.ATTENTION_HEADS
    split = graph.node("Reshape", vectors, graph.constant(1, -1, heads, WIDTH // heads))
    table = graph.weight(f"{name}.distances", heads, WIDTH // heads, 2 * deberta.REACH + 1)
    scores = graph.node("MatMul", graph.node("Transpose", split, perm=[0, 2, 1, 3]), table)
    return graph.node("GatherElements", scores, "distances", axis=3)


def _reader_layers(graph: Graph, x: str, layers: list[str]) -> str:
    settings = {"domain": "com.microsoft", "num_heads": deberta.ATTENTION_HEADS, "scale": deberta.ATTENTION_SCALE}
    for layer in layers:
        names = [f"{layer}.{name}" for name in deberta.LINEARS[0]]
        query, key, value = (graph.linear(name, x) for name in names)
        back = graph.node("Transpose", _by_distance(graph, names[1], key), perm=[0, 1, 3, 2])
        bias = graph.node("Add", _by_distance(graph, names[0], query), back)
        x = graph.rest_of_layer(layer, x, graph.node("MultiHeadAttention", query, key, value, "", "", bias, **settings))
    return x


def _heads(graph: Graph, name: str, x: str, width: int, outputs: int) -> str:
    hidden = graph.node("Gelu", graph.linear(f"{name}.hidden", x, outputs=width))
    return graph.linear(f"{name}.heads", hidden, width, outputs)


def write_reader(folder: Path) -> None:
    """In two parts, since many a passage needs only the first."""
    shape = [1, deberta.ATTENTION_HEADS, "tokens", "tokens"]
    distances = helper.make_tensor_value_info("distances", TensorProto.INT64, shape)
    graph = Graph(deberta.EPSILON)
    x = graph.node("Add", graph.norm("deberta.embeddings", "words"), "features")
    x = _reader_layers(graph, x, deberta.LAYERS[: deberta.EARLY_LAYERS])
    output = graph.node("Concat", x, _heads(graph, "early", x, EARLY_WIDTH, 1), axis=2)
    graph.save(folder / network.EARLY_GRAPH, [_vectors("words"), _vectors("features"), distances], output)
    graph = Graph(deberta.EPSILON)
    x = _reader_layers(graph, "states", deberta.LAYERS[deberta.EARLY_LAYERS :])
    graph.save(
        folder / network.LATE_GRAPH, [_vectors("states"), distances], _heads(graph, "last", x, 2 * WIDTH, OUTPUTS)
    )


if __name__ == "__main__":
    write_reranker(Path(str(files("nightfold") / "data" / reranker.GRAPH)))
    write_reader(Path(str(files("nightfold.engines.embedded") / "data")))
