"""DeBERTa-v3's forward pass over a dictionary of weights, with an optional low-rank adapter.

The stock implementation projects and scores all 512 relative positions whatever the input's length,
which for short pairs is much of the work. This one takes only the positions that occur.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ebbtide.domain.attributes import ATTRIBUTES
from ebbtide.domain.tags import MOODS
from ebbtide.stores.tuned.base import POSITIONS
from ebbtide.stores.tuned.tokens import MARKS, WINDOW_TOKENS

Weights = dict[str, Tensor]
Logits = Callable[[Weights, Tensor, Tensor, Tensor], tuple[Tensor, ...]]

LAYERS, HEADS, WIDTH = 12, 6, 384
RANK = 16
POINTERS, _POINTER_WIDTH, _POINTER_REACH = 4, 32, 16
_BUCKETS, _MAX_POSITION = 256, 512
_SCALE = 1 / math.sqrt(3 * WIDTH / HEADS)


def _bucket(offset: int) -> int:
    near = _BUCKETS // 2
    distance = abs(offset)
    if distance > near:
        distance = near + math.ceil(
            math.log(distance / near) / math.log((_MAX_POSITION - 1) / near) * (near - 1)
        )
    return _BUCKETS + (distance if offset > 0 else -distance)


_POSITIONS = torch.tensor([_bucket(offset) for offset in range(1 - WINDOW_TOKENS, WINDOW_TOKENS)])


def new_adapter(base: Weights, head: Weights) -> Weights:
    """What is trained: two thin factors beside each matrix, and the biases, norms and head in full."""
    adapter = {"marks": torch.zeros(MARKS, WIDTH)} | head
    for name, weight in base.items():
        if weight.dim() == 1 or name.startswith("classifier"):
            adapter[name] = weight.clone()
        elif "embeddings" not in name:
            rows, columns = weight.shape
            adapter[f"{name}.down"] = _uniform(RANK, columns)
            adapter[f"{name}.up"] = torch.zeros(rows, RANK)
    return {name: weight.requires_grad_() for name, weight in adapter.items()}


def tagger_head() -> Weights:
    sizes = {"places": 3, "attributes": len(ATTRIBUTES), "moods": len(MOODS)}
    sizes |= dict.fromkeys(("queries", "keys"), POINTERS * _POINTER_WIDTH)
    head = {"head.offsets": torch.zeros(2 * _POINTER_REACH + 1, POINTERS)}
    for name, size in sizes.items():
        head |= {f"head.{name}.weight": _uniform(size, WIDTH) / 2, f"head.{name}.bias": torch.zeros(size)}
    return head


def _uniform(rows: int, columns: int) -> Tensor:
    return torch.empty(rows, columns).uniform_(-1, 1) / math.sqrt(columns)


class _Frozen(torch.autograd.Function):
    """x @ weight.T through NumPy, whose BLAS is about a third faster than PyTorch's on AMD processors."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor) -> Tensor:
        context.weight = weight.numpy()
        return torch.from_numpy(x.detach().numpy() @ context.weight.T)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return torch.from_numpy(gradient.numpy() @ context.weight), None


def _linear(w: Weights, name: str, x: Tensor) -> Tensor:
    weight, bias = w[f"{name}.weight"], w[f"{name}.bias"]
    if f"{name}.weight.up" not in w:
        return F.linear(x, weight, bias)
    y: Tensor = _Frozen.apply(x, weight)
    return y.add_(bias).addmm_(F.linear(x, w[f"{name}.weight.down"]), w[f"{name}.weight.up"].T)


def _norm(w: Weights, name: str, x: Tensor) -> Tensor:
    return F.layer_norm(x, (WIDTH,), w[f"{name}.LayerNorm.weight"], w[f"{name}.LayerNorm.bias"], 1e-7)


def _by_position(w: Weights, name: str, positions: Tensor, length: int) -> Tensor:
    used = slice(WINDOW_TOKENS - length, WINDOW_TOKENS + length - 1)
    # Projecting the whole table lets onnxruntime do it once, on loading.
    exporting = torch.onnx.is_in_onnx_export()
    table = _linear(w, name, positions)[used] if exporting else _linear(w, name, positions[used])
    return table.view(-1, HEADS, WIDTH // HEADS).permute(1, 2, 0)


def _attend(w: Weights, name: str, x: Tensor, positions: Tensor, padding: Tensor) -> Tensor:
    batch, length = padding.shape
    query, key, value = (
        _linear(w, f"{name}.{part}_proj", x).view(batch, length, HEADS, -1).permute(2, 0, 1, 3).contiguous()
        for part in ("query", "key", "value")
    )
    steps = torch.arange(length)
    offsets = steps[:, None] - steps[None, :] + length - 1

    def relative(content: Tensor, part: str, index: Tensor) -> Tensor:
        scores = content.flatten(1, 2) @ _by_position(w, f"{name}.{part}_proj", positions, length)
        return scores.view(HEADS, batch, length, -1).gather(3, index.expand(HEADS, batch, -1, -1))

    scores = query @ key.transpose(2, 3)
    scores = scores + relative(query, "key", offsets) + relative(key, "query", offsets.T).transpose(2, 3)
    shares = (scores * _SCALE + padding[None, :, None, :]).softmax(3)
    return (shares @ value).permute(1, 2, 0, 3).reshape(-1, WIDTH)


def pair_logits(w: Weights, words: Tensor, marks: Tensor, padding: Tensor) -> tuple[Tensor]:
    """Replaces, duplicate and coexists for each pair."""
    x = _encode(w, words, marks, padding, first_only=True)
    return (_linear(w, "classifier", F.gelu(_linear(w, "pooler.dense", x))),)


def tag_logits(w: Weights, words: Tensor, marks: Tensor, padding: Tensor) -> tuple[Tensor, ...]:
    """For each token: its place in a value, the attribute, the mood, and where `which` and `who` start and end."""
    batch, length = padding.shape
    x = _encode(w, words, marks, padding, first_only=False).view(batch, length, WIDTH)
    queries, keys = (
        _linear(w, f"head.{name}", x).view(batch, length, POINTERS, -1).transpose(1, 2)
        for name in ("queries", "keys")
    )
    steps = torch.arange(length)
    offsets = (steps[None, :] - steps[:, None]).clamp(-_POINTER_REACH, _POINTER_REACH) + _POINTER_REACH
    # The opening token stands for "none", however far away it is.
    nearness = 10 * F.embedding(offsets, w["head.offsets"]).permute(2, 0, 1) * (steps > 0)
    pointers = queries @ keys.transpose(2, 3) / math.sqrt(_POINTER_WIDTH) + nearness
    classes = (_linear(w, f"head.{name}", x) for name in ("places", "attributes", "moods"))
    return (*classes, pointers + padding[:, None, None, :])


def _encode(w: Weights, words: Tensor, marks: Tensor, padding: Tensor, *, first_only: bool) -> Tensor:
    """`padding` is 0 at a token and very negative past it."""
    batch, length = padding.shape
    x = (_norm(w, "deberta.embeddings", words) + F.embedding(marks, w["marks"])).view(-1, WIDTH)
    positions = _norm(w, "deberta.encoder", w[POSITIONS])[_POSITIONS]
    for number in range(LAYERS):
        layer = f"deberta.encoder.layer.{number}"
        attended = _attend(w, f"{layer}.attention.self", x, positions, padding)
        if first_only and number == LAYERS - 1:
            x, attended = (each.view(batch, length, WIDTH)[:, 0] for each in (x, attended))
        x = _norm(w, f"{layer}.attention.output", x + _linear(w, f"{layer}.attention.output.dense", attended))
        inner = F.gelu(_linear(w, f"{layer}.intermediate.dense", x))
        x = _norm(w, f"{layer}.output", x + _linear(w, f"{layer}.output.dense", inner))
    return x
