"""Makes and reads safetensors files as another tool would, with none of the product's code."""
import json
import struct
from pathlib import Path


def put_tensors(path, tensors, corners=None, metadata=None):
    """`tensors` has (dtype, shape, bytes) by name. With `corners`, it is a shard as torch writes one.
    A number in place of the bytes stands for that many zeros, which take no room on the disk."""
    header, end = {"__metadata__": metadata} if metadata else {}, 0
    if corners:
        places = {name: {"saved_offsets": corner} for name, corner in corners.items()}
        header["__metadata__"] = {"DCP_SHARDING_INFO": json.dumps(places)}
    for name, (dtype, shape, data) in tensors.items():
        start, end = end, end + (data if isinstance(data, int) else len(data))
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with open(path, "wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for _, _, data in tensors.values():
            file.seek(data, 1) if isinstance(data, int) else file.write(data)
        file.truncate()
    return Path(path)


def tensors_in(path):
    """In the same form. It checks that they fill the file."""
    contents = Path(path).read_bytes()
    start = 8 + struct.unpack_from("<Q", contents)[0]
    header = json.loads(contents[8:start])
    assert header.pop("__metadata__")["format"] == "pt"
    ranges = sorted(entry["data_offsets"] for entry in header.values())
    assert [0] + [end for _, end in ranges] == [begin for begin, _ in ranges] + [len(contents) - start]
    return {name: (entry["dtype"], entry["shape"], contents[start + entry["data_offsets"][0]:start + entry["data_offsets"][1]])
            for name, entry in header.items()}


def floats(dtype, shape, values):
    """A tensor. For BF16 the values are cut, so they should be ones that it holds."""
    data = b"".join(struct.pack("<e", value) if dtype == "F16" else struct.pack("<f", value)[2 if dtype == "BF16" else 0:]
                    for value in values)
    return dtype, shape, data
