"""Fitting the tagger's probe: a logistic regression from a value's vectors to its attribute."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save
from torch.nn import functional as F

from ebbtide.domain.attributes import ATTRIBUTES
from ebbtide.stores.embedder import Embedder
from ebbtide.stores.tuned.probe import FILE, features
from training.chats import Turn

WEIGHT_DECAY = 2e-5
ITERATIONS = 80


def train(chats: list[list[Turn]], embedder: Embedder, folder: Path) -> None:
    labelled = [(turn.text, label) for chat in chats for turn in chat for label in turn.labels]
    rows = [
        features(embedder, text[: label.start], label.value, text[label.start + len(label.value) :])
        for text, label in labelled
    ]
    inputs = torch.from_numpy(np.array(rows))
    targets = torch.tensor([list(ATTRIBUTES).index(label.attribute) for _, label in labelled])
    weight = torch.zeros(len(ATTRIBUTES), inputs.shape[1], requires_grad=True)
    bias = torch.zeros(len(ATTRIBUTES), requires_grad=True)
    optimizer = torch.optim.LBFGS([weight, bias], max_iter=ITERATIONS)

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        total = (
            F.cross_entropy(F.linear(inputs, weight, bias), targets) + WEIGHT_DECAY * weight.square().sum()
        )
        total.backward()
        return total

    optimizer.step(loss)
    (folder / FILE).write_bytes(save({"weight": weight.detach().half(), "bias": bias.detach().half()}))
