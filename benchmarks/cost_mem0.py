"""Gives mem0 the conversations on standard input. cost.py runs it, with the model and the embedder on loopback."""

import json
import os
import sys

from mem0 import Memory

memory = Memory.from_config(
    {
        "embedder": {"provider": "openai", "config": {"embedding_dims": 8}},
        "vector_store": {"config": {"path": f"{os.environ['MEM0_DIR']}/vectors", "embedding_model_dims": 8}},
    }
)
for conversation in json.load(sys.stdin):
    memory.add(conversation, user_id="user")
