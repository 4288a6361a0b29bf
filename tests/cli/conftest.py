from tests.on_devices import device, random, torch  # noqa: F401
