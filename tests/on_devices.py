"""The contract suite runs on NumPy, on PyTorch's CPU device where PyTorch is installed, and on every GPU."""

import importlib
import json
import os

import numpy as np
import pytest

from embeddings.scoring.devices.backends import NumpyDevice, TorchDevice
from tests.cli.running import output_of


def listed_devices():
    return {device["name"]: device for device in json.loads(output_of("info --json"))["devices"]}


GPUS = [name for name, device in listed_devices().items() if device["free_memory"] and "cpu" not in name]


def watch_uploads(monkeypatch, look):
    """Shows `look` each array that reaches a device. No public call tells that, or makes a device fail."""
    for kind in (NumpyDevice, TorchDevice):

        def watched(device, array, upload=kind.upload):
            look(uploaded := upload(device, array))
            return uploaded

        monkeypatch.setattr(kind, "upload", watched)


@pytest.fixture
def torch():
    if os.environ.get("EMBEDDINGS_REQUIRE_TORCH") == "1":
        return importlib.import_module("torch")
    return pytest.importorskip("torch")


@pytest.fixture(params=["cpu", "torch:cpu", *GPUS])
def device(request):
    if request.param != "cpu":
        request.getfixturevalue("torch")
    return request.param


@pytest.fixture(
    params=[
        *(pytest.param(way, marks=pytest.mark.exhaustive) for way in ("whole", "by one")),
        "partial last batch",
        "tiny budget",
    ]
)
def batch_size(request, monkeypatch):
    if request.param == "tiny budget":
        monkeypatch.setenv("EMBEDDINGS_MEMORY_BUDGET", "8kB")
    return {"by one": 1, "partial last batch": 7}.get(request.param)


@pytest.fixture
def random():
    return np.random.default_rng(7)
