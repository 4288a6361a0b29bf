from tests.on_devices import batch_size, device, random, torch  # noqa: F401
