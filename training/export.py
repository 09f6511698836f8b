"""Writes what the package ships: a graph without weights, and the adapter."""

import io
from pathlib import Path

import onnx
import torch
from safetensors.torch import save
from torch import Tensor

from training.network import WIDTH, Weights, logits


def export(base: Weights, adapter: Weights, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "adapter.safetensors").write_bytes(
        save({name: w.detach().half() for name, w in adapter.items()})
    )
    onnx.save(_graph(base | {"marks": adapter["marks"].detach()}), folder / "graph.onnx")


def _graph(weights: Weights) -> onnx.ModelProto:
    class OnePair(torch.nn.Module):
        def forward(self, words: Tensor, marks: Tensor, *values: Tensor) -> Tensor:
            return logits(
                dict(zip(weights, values, strict=True)), words, marks, torch.zeros_like(marks).float()
            )

    traced = io.BytesIO()
    torch.onnx.export(
        OnePair(),
        (torch.zeros(1, 9, WIDTH), torch.zeros(1, 9, dtype=torch.int64), *weights.values()),
        traced,
        input_names=["words", "token_marks", *weights],
        output_names=["logits"],
        dynamic_axes={"words": {1: "tokens"}, "token_marks": {1: "tokens"}},
        opset_version=20,
        dynamo=False,
    )
    model = onnx.load_from_string(traced.getvalue())
    # Traced as inputs, the weights become constants that the run time hands to onnxruntime.
    del model.graph.input[2:]
    for name, weight in weights.items():
        constant = model.graph.initializer.add(name=name, data_type=onnx.TensorProto.FLOAT, dims=weight.shape)
        constant.data_location = onnx.TensorProto.EXTERNAL
        constant.external_data.add(key="location", value="given-at-run-time")
    return model
