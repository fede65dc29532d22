"""Random generators. Each rank's state is its own, so it lies wholly in the values."""
import hashlib
import importlib
import json
import random
import sys
from typing import Any

from .source import Contents, Loading, Source
from .values import Decoder, Encoder, is_of


class GlobalGenerators:
    """What `track_random` tracks."""


def is_generator(value: object) -> bool:
    return isinstance(value, (random.Random, GlobalGenerators)) or is_of(value, "torch", "Generator") \
        or is_of(value, "numpy.random", "Generator", "RandomState")


def _without_arrays(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_arrays(item) for key, item in value.items()}
    return value.tolist() if hasattr(value, "tolist") else value


def _get_state(generator: Any) -> Any:
    if hasattr(generator, "getstate"):
        return generator.getstate()
    if hasattr(generator, "manual_seed"):
        return bytes(generator.get_state().tolist())
    return _without_arrays(generator.bit_generator.state if is_of(generator, "numpy.random", "Generator")
                           else generator.get_state(legacy=False))


def _set_state(generator: Any, state: Any) -> None:
    if hasattr(generator, "getstate"):
        generator.setstate(state)
    elif hasattr(generator, "manual_seed"):
        torch = sys.modules["torch"]
        generator.set_state(torch.frombuffer(bytearray(state), dtype=torch.uint8))
    elif is_of(generator, "numpy.random", "Generator"):
        generator.bit_generator.state = state
    else:
        generator.set_state(state)


def _seed(generator: Any, facts: object) -> None:
    seed = int.from_bytes(hashlib.sha256(json.dumps(facts).encode()).digest()[:8], "little")
    if hasattr(generator, "manual_seed"):
        generator.manual_seed(seed)
    elif is_of(generator, "numpy.random", "Generator"):
        generator.bit_generator.state = type(generator.bit_generator)(seed).state
    else:
        generator.seed(seed if hasattr(generator, "getstate") else divmod(seed, 1 << 32))


def _global_generator(kind: str) -> Any:
    if kind in ("python", "numpy"):
        return random if kind == "python" else importlib.import_module("numpy.random")
    torch = importlib.import_module("torch")
    if kind == "torch" or not torch.cuda.is_available():
        return torch.default_generator if kind == "torch" else None
    device = torch.cuda.current_device()  # which fills the list
    return torch.cuda.default_generators[device]


class Generators:
    def __init__(self, name: str, generator: object) -> None:
        self._name, self._own = name, None if isinstance(generator, GlobalGenerators) else generator

    def _kinds_in_use(self) -> list[str]:
        if self._own is not None:
            return ["own"]
        kinds = ["python", *(kind for kind in ("numpy", "torch") if kind in sys.modules)]
        return kinds + ["cuda"] * ("torch" in kinds and sys.modules["torch"].cuda.is_initialized())

    def _generator(self, kind: str) -> Any:
        return self._own if kind == "own" else _global_generator(kind)

    def read(self) -> Contents:
        states = {kind: _get_state(self._generator(kind)) for kind in self._kinds_in_use()}
        return Contents([Encoder().encode(states, self._name)])

    def prepare(self, source: Source) -> Loading | None:
        found = source.find_values()

        def load() -> None:
            for kind, state in found[0].items():
                if (generator := self._generator(kind)) is None:
                    continue
                if source.has_other_ranks:
                    _seed(generator, [state, source.rank, source.next_step()])
                else:
                    _set_state(generator, Decoder(set()).decode(state, None))

        return (Contents(found), load) if found else None
