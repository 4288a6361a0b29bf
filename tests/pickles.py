"""Which of the package's modules a pickle needs."""

import io
import pickle

PUBLIC_MODULES = {"embeddings", "embeddings.text", "embeddings.errors"}


def modules_named_by(value):
    named = set()

    class Noting(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(module)
            return super().find_class(module, name)

    Noting(io.BytesIO(pickle.dumps(value))).load()
    return {module for module in named if module.startswith("embeddings")}
