from tests.on_devices import torch  # noqa: F401
