"""The contract suite runs on NumPy, on PyTorch's CPU device where PyTorch is installed, and on every GPU."""

import importlib
import os

import numpy as np
import pytest

from embeddings.scoring.devices.choosing import list_devices

GPUS = [device["name"] for device in list_devices() if device["free_memory"] and "cpu" not in device["name"]]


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
