"""Embedders that run from safetensors, and fetching models for a host with no network."""

import json
import os
import subprocess
import sys

import huggingface_hub
import numpy as np
import pytest

from ebbtide.errors import ConfigurationError, Unavailable
from ebbtide.settings import Settings
from ebbtide.stores import model_files
from ebbtide.stores.embedder import open_embedder
from ebbtide.stores.hub import HubModel
from ebbtide.stores.tuned import base

SETTINGS = Settings.load()


def units(model, texts):
    vectors = open_embedder(model, None, SETTINGS).embed(texts).astype(float)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def test_the_numpy_encoder_agrees_with_the_onnx_export_of_the_same_weights(tmp_path):
    original = HubModel("sentence-transformers/all-MiniLM-L6-v2")
    for name in ("model.safetensors", "tokenizer.json", "config.json"):
        (tmp_path / name).symlink_to(original.fetch(name, SETTINGS.downloads))
    texts = ["The dog bit the man.", "Who ordered soup?", "My invoice was late, and so was the rent. " * 5]

    assert (units(str(tmp_path), texts) * units(SETTINGS.embedder, texts)).sum(axis=1).min() > 0.98


def test_the_multilingual_embedder_puts_a_text_beside_its_translation():
    english = ["I am allergic to peanuts.", "My sister lives in Canada.", "The train is late."]
    others = ["我对花生过敏。", "Mi hermana vive en Canadá.", "Der Zug hat Verspätung."]
    vectors = units("multilingual", english + others)

    assert ((vectors[:3] @ vectors[3:].T > 0.5) == np.eye(3)).all()


@pytest.mark.parametrize("model", [*model_files.BUILT_IN, f"some/model@{'a' * 40}"])
def test_the_hub_is_asked_for_a_fixed_revision(model, tmp_path, monkeypatch):
    asked = []

    def away(*_, revision, **__):
        asked.append(revision)
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", away)
    with pytest.raises(Unavailable, match="ebbtide download"):
        model_files.model_files(model, tmp_path)
    assert [len(revision) for revision in asked] == [40]


def test_a_model_of_another_family_is_refused(tmp_path):
    _, tokenizer = model_files.model_files(SETTINGS.embedder, SETTINGS.downloads)
    (tmp_path / "tokenizer.json").symlink_to(tokenizer)
    (tmp_path / "model.safetensors").touch()
    (tmp_path / "config.json").write_text('{"model_type": "mpnet", "hidden_act": "gelu"}')
    with pytest.raises(ConfigurationError, match="export it to ONNX"):
        units(str(tmp_path), ["tea"])


def test_after_a_download_the_models_need_no_hub():
    def run(*arguments, **environment):
        environment = os.environ | {"EBBTIDE_ALLOW_LOCAL": "false"} | environment
        return subprocess.check_output([sys.executable, "-m", *arguments], env=environment, text=True)

    assert json.loads(run("ebbtide", "download", "--json"))["models"] == [SETTINGS.embedder, base.MODEL]
    assert base.MODEL in run("ebbtide.workers.prefetch", HF_HUB_OFFLINE="1")


_WATCH_THE_ENVIRONMENT = """
import os, sys
from pathlib import Path

def note(event, args):
    if event == "os.putenv" and b"TELEMETRY" in args[0]:
        print(args[0].decode())
    elif event == "import" and args[0] in ("onnxruntime", "huggingface_hub"):
        print(args[0])

sys.addaudithook(note)
import ebbtide.stores.tuned.network
print("started")
from ebbtide.settings import Settings
from ebbtide.stores import embedder, hub
embedder.open_embedder(Settings().embedder, None, Settings()).embed(["tea"])
hub.HubModel("nobody/nothing").cached("config.json", Path())
"""


def test_telemetry_is_turned_off_before_its_libraries_load_and_not_under_a_running_worker(tmp_path):
    environment = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    command = [sys.executable, "-c", _WATCH_THE_ENVIRONMENT]

    assert subprocess.check_output(command, env=environment, cwd=tmp_path, text=True).split() == [
        "ORT_DISABLE_TELEMETRY",
        "HF_HUB_DISABLE_TELEMETRY",
        "onnxruntime",
        "started",
        "huggingface_hub",
    ]
