"""Model files as another writer would leave them, made from docs/file-format.md alone."""

import json
import zlib

import safetensors
import safetensors.numpy


def rewrite(path, change):
    """`change` edits the content and the tensors. The checksums then agree with what it leaves."""
    with safetensors.safe_open(path, "numpy") as file:
        stored = file.metadata()
    content, tensors = json.loads(stored["content"]), safetensors.numpy.load_file(path)
    tensors = {name: tensor for name, tensor in tensors.items() if not name.startswith("padding.")}
    change(content, tensors)

    packed = safetensors.numpy.save(tensors)
    end = 8 + int.from_bytes(packed[:8], "little")
    layout = json.loads(packed[8:end])
    metadata = {name: stored[name] for name in ("format", "version", "kind")}
    metadata["content"] = json.dumps(content)
    metadata["checksums"] = json.dumps({name: zlib.crc32(each.tobytes()) for name, each in tensors.items()})
    metadata["header_checksum"] = str(zlib.crc32(json.dumps([metadata, layout], sort_keys=True).encode()))
    header = json.dumps({"__metadata__": metadata} | layout, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    path.write_bytes(len(header).to_bytes(8, "little") + header + packed[end:])
