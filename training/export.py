"""Writes what the package ships: a graph without weights, and the adapter."""

import hashlib
import io
import json
from pathlib import Path
from typing import Any

import onnx
import torch
from safetensors.torch import save
from torch import Tensor

from training.network import WIDTH, Logits, Weights


def export(base: Weights, adapter: Weights, logits: Logits, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "adapter.safetensors").write_bytes(
        save({name: w.detach().half() for name, w in adapter.items()})
    )
    added = {name: w.detach() for name, w in adapter.items() if not name.endswith((".up", ".down"))}
    onnx.save(_graph(base | added, logits), folder / "graph.onnx")


def write_card(folder: Path, name: str, **more: Any) -> None:
    digest = hashlib.sha256((folder / "adapter.safetensors").read_bytes()).hexdigest()
    (folder / "model.json").write_text(
        json.dumps({"version": f"{name}-{digest[:8]}", **more}, indent=2) + "\n"
    )


def _graph(weights: Weights, logits: Logits) -> onnx.ModelProto:
    class OneText(torch.nn.Module):
        def forward(self, words: Tensor, marks: Tensor, *values: Tensor) -> tuple[Tensor, ...]:
            return logits(
                dict(zip(weights, values, strict=True)), words, marks, torch.zeros_like(marks).float()
            )

    traced = io.BytesIO()
    torch.onnx.export(
        OneText(),
        (torch.zeros(1, 9, WIDTH), torch.zeros(1, 9, dtype=torch.int64), *weights.values()),
        traced,
        input_names=["words", "token_marks", *weights],
        dynamic_axes={"words": {1: "tokens"}, "token_marks": {1: "tokens"}},
        opset_version=20,
        dynamo=False,
    )
    model = onnx.load_from_string(traced.getvalue())
    # Traced as inputs, the weights become constants that the run time hands to onnxruntime.
    del model.graph.input[2:]
    used = {name for node in model.graph.node for name in node.input}
    for name, weight in weights.items():
        assert name in used, f"onnxruntime would refuse {name}, which the graph does not use"
        constant = model.graph.initializer.add(name=name, data_type=onnx.TensorProto.FLOAT, dims=weight.shape)
        constant.data_location = onnx.TensorProto.EXTERNAL
        constant.external_data.add(key="location", value="given-at-run-time")
    return model
