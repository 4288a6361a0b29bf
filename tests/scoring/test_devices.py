import subprocess
import sys
import types

import numpy as np
import pytest

from embeddings import DenseModel, Word2Vec
from embeddings.errors import DeviceError, NotEnoughMemoryError, SettingError
from embeddings.scoring.devices import backends
from tests.on_devices import listed_devices, watch_uploads
from tests.vectors.samples import royal_vectors

MODEL = DenseModel([([[1.0]], [0.0])])
ROWS = np.ones((1000, 1))


@pytest.mark.parametrize("name", ["gpu", "cuda:", "cuda:-1", "", None, 0])
def test_an_unknown_name_lists_the_known(name):
    with pytest.raises(SettingError, match="torch:cpu"):
        royal_vectors().search("king", device=name)


@pytest.mark.parametrize("name", ["cuda:999", "mps"])
def test_an_absent_device_is_an_error_with_the_mend(name):
    if name in listed_devices():
        pytest.skip("it is present")
    with pytest.raises(DeviceError, match="cpu"):
        MODEL.predict(ROWS, device=name)
    with pytest.raises(DeviceError, match="cpu"):  # before the training that would end on it
        Word2Vec(validation=lambda model: 0, device=name)


def test_without_pytorch_the_error_names_the_extra_and_auto_still_works(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(DeviceError, match=r"pip install.*\[gpu\]"):
        MODEL.predict(ROWS, device="torch:cpu")
    assert royal_vectors().to_device("auto").device == "cpu"
    assert list(listed_devices()) == ["cpu"]


def test_scoring_on_the_cpu_imports_no_heavy_library():
    program = (
        "import sys; from embeddings import DenseModel, best_subsets;"
        "DenseModel([([[1.0]], [0.0])]).predict([[2]]);"
        "assert not {'torch', 'numba', 'sklearn'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], timeout=60).returncode == 0


def test_every_device_is_listed_with_its_memory(device):
    listed = listed_devices()[device]
    assert listed["free_memory"] > 0 and listed["description"]


def test_a_real_failure_to_allocate_is_recognised(device, monkeypatch):
    watch_uploads(monkeypatch, lambda array: array @ array.T)  # 281 TB, which is past any address space
    with pytest.raises(NotEnoughMemoryError, match="too little free memory"):
        DenseModel([(np.ones((1 << 23, 1), np.float32), [0])]).to_device(device)


@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        (MemoryError(), NotEnoughMemoryError, "one row"),
        (RuntimeError("shapes cannot be multiplied"), RuntimeError, "shapes"),
    ],
)
def test_running_out_with_one_row_is_explained_and_other_errors_pass(
    device, monkeypatch, fault, error, message
):
    def failing(array):
        if len(array):
            raise fault

    resident = MODEL.to_device(device)
    watch_uploads(monkeypatch, failing)
    with pytest.raises(error, match=message):
        resident.predict(ROWS)


def test_free_memory_is_read_anew_only_after_a_while(monkeypatch):
    readings, clock = iter([1000, 2000]), iter([-9.0, -9.0, -8.0])
    monkeypatch.setattr(backends, "available_memory", lambda: next(readings))
    monkeypatch.setattr(backends, "time", types.SimpleNamespace(monotonic=lambda: next(clock)))
    assert [listed_devices()["cpu"]["free_memory"] for _ in range(3)] == [1000, 1000, 2000]


def test_batches_follow_half_the_free_memory_and_the_budget(monkeypatch):
    def largest_batch(budget, **options):
        monkeypatch.setenv("EMBEDDINGS_MEMORY_BUDGET", budget)
        lengths.clear()
        MODEL.predict(ROWS, device="cpu", **options)
        return max(lengths)

    lengths = []
    watch_uploads(monkeypatch, lambda array: lengths.append(len(array)))
    within_10_kb = largest_batch("10kB")
    assert largest_batch("1.5 kB", batch_size=100) == pytest.approx(0.15 * within_10_kb, abs=1)
    monkeypatch.setattr(backends.NumpyDevice, "free_memory", lambda _: 20_000)
    assert largest_batch("") == largest_batch("1GB") == within_10_kb < len(ROWS)
    with pytest.raises(SettingError, match="500MB"):
        largest_batch("plenty")
