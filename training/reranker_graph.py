"""Writes nightfold/data/reranker.onnx: the operators of the reranker, without any weights. Nothing is trained.

    python training/reranker_graph.py

Each weight is named as in the published file. nightfold/query/search/reranker.py supplies them when it loads the graph.
"""

from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from nightfold.query.search.reranker import GRAPH, SCALE

LAYERS, ATTENTION_HEADS, WIDTH, INNER_WIDTH = 6, 12, 384, 1536


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.tensors = [numpy_helper.from_array(np.array([0]), "first"), numpy_helper.from_array(np.int8(0), "zero")]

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
        return self.node("LayerNormalization", x, weight, bias, epsilon=1e-12)

    def layer(self, name: str, x: str, *, last: bool) -> str:
        """The score is read from the first token alone, so the last layer works out no other."""
        key, value = (self.linear(f"{name}.attention.self.{part}", x) for part in ("key", "value"))
        x = self.node("Gather", x, "first", axis=1) if last else x
        query = self.linear(f"{name}.attention.self.query", x)
        attended = self.node("MultiHeadAttention", query, key, value, domain="com.microsoft", num_heads=ATTENTION_HEADS)
        mixed = self.linear(f"{name}.attention.output.dense", attended)
        x = self.norm(f"{name}.attention.output", self.node("Add", x, mixed))
        inner = self.node("Gelu", self.linear(f"{name}.intermediate.dense", x, outputs=INNER_WIDTH))
        narrowed = self.linear(f"{name}.output.dense", inner, inputs=INNER_WIDTH)
        return self.norm(f"{name}.output", self.node("Add", x, narrowed))


def build() -> onnx.ModelProto:
    graph = Graph()
    x = graph.norm("bert.embeddings", "embeddings")
    for n in range(LAYERS):
        x = graph.layer(f"bert.encoder.layer.{n}", x, last=n == LAYERS - 1)
    score = graph.linear("classifier", graph.node("Tanh", graph.linear("bert.pooler.dense", x)), outputs=1)
    inputs = [helper.make_tensor_value_info("embeddings", TensorProto.FLOAT, [1, "tokens", WIDTH])]
    outputs = [helper.make_tensor_value_info(score, TensorProto.FLOAT, None)]
    return helper.make_model(
        helper.make_graph(graph.nodes, "reranker", inputs, outputs, graph.tensors),
        opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)],
        ir_version=9,
    )


if __name__ == "__main__":
    Path(str(files("nightfold") / "data" / GRAPH)).write_bytes(build().SerializeToString())
