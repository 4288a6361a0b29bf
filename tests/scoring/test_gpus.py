"""GPUs that fail, imitated: PyTorch is told that it has some, and their arrays stay on its CPU device."""

import logging
from types import SimpleNamespace

import numpy as np
import pytest

from embeddings import DenseModel, best_subsets
from embeddings.errors import DeviceError, EmbeddingsWarning
from embeddings.scoring.devices import choosing
from embeddings.scoring.devices.backends import TorchDevice
from tests.on_devices import listed_devices
from tests.vectors.samples import vectors_of

TOO_OLD = "CUDA error: no kernel image is available for execution on the device\nCompile with ..."
FULL = "CUDA error: out of memory"
FORKED = "Cannot re-initialize CUDA in forked subprocess."
AXES = vectors_of(list("abcd"), np.eye(4))


@pytest.fixture
def install(torch, monkeypatch):
    """Takes each GPU's free bytes, or its error. Returns the set of those that get touched."""

    def install(*cards, current=0):
        touched, cpu = set(), TorchDevice(torch, "torch:cpu")

        def use(place):
            touched.add(place.index)
            if isinstance(cards[place.index], str):
                raise RuntimeError(cards[place.index])
            return cards[place.index]

        def current_device():
            if FORKED in cards:
                raise RuntimeError(FORKED)
            return current

        def upload(gpu, array, upload=TorchDevice.upload):
            use(torch.device(gpu.name))
            return upload(cpu, array)

        imitations = {
            "is_available": lambda: True,
            "device_count": lambda: len(cards),
            "current_device": current_device,
            "mem_get_info": lambda place: (use(place), 10**10),
            "memory_reserved": lambda place: 0,
            "memory_allocated": lambda place: 0,
            "get_device_properties": lambda number: SimpleNamespace(name="Card", total_memory=10**10),
            "empty_cache": lambda: pytest.fail("The pool is the caller's too."),
        }
        for name, imitation in imitations.items():
            monkeypatch.setattr(torch.cuda, name, imitation)
        monkeypatch.setattr(choosing.CudaDevice, "upload", upload)
        monkeypatch.setattr(choosing.CudaDevice, "multiply", lambda _, *both: cpu.multiply(*both))
        monkeypatch.setattr(choosing, "_SMALL_JOB", 10)
        return touched

    return install


def test_auto_touches_only_the_callers_gpu_and_only_for_a_large_job(install, caplog):
    touched = install(10**10, 10**9, 10**10, current=1)
    with caplog.at_level(logging.INFO, "embeddings"):
        assert AXES.search(np.eye(4)[0], 1, restrict_vocab=2)[0] == 0 and not touched
        assert AXES.search(np.eye(4), 1)[0].ravel().tolist() == [0, 1, 2, 3]
    assert touched == {1} and caplog.messages == ["Scoring on cuda:1."]
    assert caplog.records[0].name.startswith("embeddings.scoring.devices.")
    assert AXES.to_device("cuda").device == "cuda:1"
    for absent in ("cuda:3", "mps"):
        with pytest.raises(DeviceError, match="only cuda:0, cuda:1, cuda:2"):
            AXES.to_device(absent)


@pytest.mark.parametrize(
    ("card", "said"), [(TOO_OLD, "no kernel image"), (FULL, FULL), (10**6, "only 1.0 MB")]
)
def test_auto_passes_over_a_gpu_that_fails_and_says_so(install, card, said):
    touched = install(card, 10**9, 10**10)
    with pytest.warns(EmbeddingsWarning, match=f"cuda:0 is passed over: .*{said}"):
        assert AXES.to_device("auto").device == "cuda:1"
    assert touched == {0, 1}


@pytest.mark.parametrize("fault", [TOO_OLD, FULL, FORKED])
def test_with_no_gpu_that_works_auto_takes_the_cpu_and_a_name_is_refused(install, fault):
    install(fault)
    with pytest.warns(EmbeddingsWarning, match="passed over"):
        assert AXES.search(np.eye(4), 1)[0].ravel().tolist() == [0, 1, 2, 3]
    for name in ("cuda", "cuda:0"):
        with pytest.raises(DeviceError, match=f"{fault[:20]}.*device='cpu'"):
            AXES.to_device(name)
    assert fault[:20] in listed_devices()["cuda:0"]["description"]


def test_best_subsets_keeps_off_an_apple_gpu(torch, monkeypatch, random):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(choosing, "_fault_of", lambda *_: None)
    monkeypatch.setattr(choosing, "_SMALL_JOB", 0)
    assert choosing.open_device("auto").name == "mps"  # the imitation holds, though it can take no array
    a, nudge, other = random.normal(size=(3, 50))
    X = np.column_stack([a, other, a + 1e-4 * nudge])  # float32 could not tell the pair from a singular one
    assert best_subsets(X, nudge, 2).best[0].columns == (0, 2)
    with pytest.raises(DeviceError, match="needs float64.*device='cpu'"):
        best_subsets(X, nudge, 2, device="mps")


def test_the_callers_autocast_changes_no_neighbour(torch, random):
    vectors = vectors_of(range(500), table := 1 + 0.05 * random.normal(size=(500, 32)))
    expected = vectors.search(table[:40], 5, "torch:cpu")
    with torch.autocast("cpu"):
        np.testing.assert_array_equal(vectors.search(table[:40], 5, "torch:cpu"), expected)
        assert torch.is_autocast_enabled("cpu")


def test_the_callers_autocast_changes_no_prediction(torch, random):
    model, rows = DenseModel([(random.normal(size=(8, 3)), np.zeros(3))]), random.normal(size=(20, 8))
    with torch.autocast("cpu"):
        for found in (model.predict(rows, device="torch:cpu"), model.to_device("torch:cpu").predict(rows)):
            np.testing.assert_allclose(found, rows @ model.layers[0].weights, atol=1e-5)


def test_products_keep_their_digits_where_the_caller_allows_tf32(torch, random, monkeypatch):
    def as_tensor_cores_do(left, right):
        if left.dtype == torch.float32 and torch.get_float32_matmul_precision() != "highest":
            left, right = left.half().float(), right.half().float()
        return torch.matmul(left, right)

    vectors = vectors_of(range(500), table := 1 + 0.05 * random.normal(size=(500, 32)))
    expected = vectors.search(table[:40], 5, "cpu")[1]
    monkeypatch.setattr(torch.Tensor, "__matmul__", as_tensor_cores_do)
    torch.set_float32_matmul_precision("high")
    try:
        np.testing.assert_allclose(vectors.search(table[:40], 5, "torch:cpu")[1], expected, atol=1e-6)
        assert torch.get_float32_matmul_precision() == "high"
    finally:
        torch.set_float32_matmul_precision("highest")
