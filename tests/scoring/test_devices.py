import subprocess
import sys
import types

import numpy as np
import pytest

from embeddings.errors import DeviceError, NotEnoughMemoryError, SettingError
from embeddings.scoring.devices import backends
from embeddings.scoring.devices.backends import NumpyDevice
from embeddings.scoring.devices.choosing import check_device, list_devices, open_device


@pytest.mark.parametrize("name", ["gpu", "cuda:", "cuda:-1", "", None, 0])
def test_an_unknown_name_lists_the_known(name):
    with pytest.raises(SettingError, match="torch:cpu"):
        check_device(name)


@pytest.mark.parametrize("name", ["cuda:999", "mps"])
def test_an_absent_device_is_an_error_with_the_mend(name):
    if name in [device["name"] for device in list_devices()]:
        pytest.skip("it is present")
    with pytest.raises(DeviceError, match="cpu"):
        check_device(name)


def test_without_pytorch_the_error_names_the_extra_and_auto_still_works(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(DeviceError, match=r"pip install.*\[gpu\]"):
        check_device("torch:cpu")
    assert open_device("auto").name == "cpu"
    assert [device["name"] for device in list_devices()] == ["cpu"]


def test_scoring_on_the_cpu_imports_no_heavy_library():
    program = (
        "import sys; from embeddings import DenseModel, best_subsets;"
        "DenseModel([([[1.0]], [0.0])]).predict([[2]]);"
        "assert not {'torch', 'numba', 'sklearn'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], timeout=60).returncode == 0


def test_every_device_is_listed_with_its_memory(device):
    (listed,) = [record for record in list_devices() if record["name"] == device]
    assert listed["free_memory"] > 0 and listed["description"]


def test_a_real_failure_to_allocate_is_recognised(device):
    chosen = open_device(device)
    column = chosen.upload(np.ones((1 << 23, 1), np.float32))
    with pytest.raises((MemoryError, RuntimeError)) as caught:
        column @ column.T  # 281 TB, which is past any address space
    assert chosen.is_out_of_memory(caught.value)
    assert not chosen.is_out_of_memory(RuntimeError("shapes cannot be multiplied"))


def test_batches_are_halved_until_they_fit():
    def work(span):
        if span.stop - span.start > 3:
            raise MemoryError
        return list(range(span.start, span.stop))

    assert [part for _, part in NumpyDevice().in_batches(7, 100, work)] == [[0, 1, 2], [3, 4, 5], [6]]


def test_running_out_with_one_row_is_explained_and_other_errors_pass():
    def failing(error):
        def work(span):
            raise error

        return list(NumpyDevice().in_batches(9, 4, work))

    with pytest.raises(NotEnoughMemoryError, match="one row"):
        failing(MemoryError())
    with pytest.raises(ZeroDivisionError):
        failing(ZeroDivisionError())


def test_free_memory_is_read_anew_only_after_a_while(monkeypatch):
    readings, clock = iter([1000, 2000]), iter([-9.0, -9.0, -8.0])
    monkeypatch.setattr(backends, "available_memory", lambda: next(readings))
    monkeypatch.setattr(backends, "time", types.SimpleNamespace(monotonic=lambda: next(clock)))
    assert [NumpyDevice().free_memory() for _ in range(3)] == [1000, 1000, 2000]


def test_batches_follow_the_free_memory_and_the_budget(monkeypatch):
    device = NumpyDevice()
    device.free_memory = lambda: 20_000
    assert device.batch_rows(100) == 100
    monkeypatch.setenv("EMBEDDINGS_MEMORY_BUDGET", "1.5 kB")
    assert device.batch_rows(100, asked=50) == 15
    monkeypatch.setenv("EMBEDDINGS_MEMORY_BUDGET", "plenty")
    with pytest.raises(SettingError, match="500MB"):
        device.memory_budget()
