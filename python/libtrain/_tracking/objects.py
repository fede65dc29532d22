"""The kinds of object that can be tracked."""
import sys
from typing import Any, Callable

from .._arrays import DTYPES, is_torch_tensor
from .._torch_memory import is_dtensor
from .random_state import Generators, is_generator
from .source import Contents, Loading, Source, Tracked
from .values import Decoder, Encoder, fill_in_place, is_of, memory_key

_WRAPPED = "_orig_mod", "_checkpoint_wrapped_module", "_fsdp_wrapped_module"
_GROUPS = "param_groups"


def _contents_of(value: object, name: str) -> Contents:
    encoder = Encoder()
    return Contents([encoder.encode(value, name)], encoder.arrays)


class Plain:
    """A dict, or anything with state_dict and load_state_dict."""

    def __init__(self, name: str, read: Callable[[], object], load: Callable[[Any], object]) -> None:
        self._name, self._read, self._load = name, read, load

    def read(self) -> Contents:
        return _contents_of(self._read(), self._name)

    def prepare(self, source: Source) -> Loading | None:
        if not (found := source.find_values()):
            return None
        decoder = Decoder(source.claimed)
        restored = decoder.decode(found[0], self._read())
        return Contents(found, decoder.arrays), lambda: self._load(restored)


def _is_lazy(value: object) -> bool:
    return is_of(value, "torch.nn.parameter", "UninitializedTensorMixin")


class Module:
    """Its tensors need no values to describe them, so it also loads those of `add_all` or of a safetensors file."""

    def __init__(self, name: str, module: Any) -> None:
        self._name, self._module = name, module
        self._short_keys: dict[str, str] = {}

    def _short(self, key: str) -> str:
        """Without the parts that wrappers add."""
        if key not in self._short_keys:
            node, parts = self._module, []
            for part in key.split("."):
                if part not in _WRAPPED and not (part == "module" and is_of(node, "torch.nn.parallel", "DistributedDataParallel",
                                                                            "DataParallel")):
                    parts.append(part)
                node = getattr(node, "_modules", {}).get(part)
            self._short_keys[key] = ".".join(parts)
        return self._short_keys[key]

    def _name_of(self, key: str) -> str:
        return f"{self._name}.{self._short(key)}"

    def name_parameters(self) -> list[tuple[str, int]]:
        return [(self._name_of(key), id(it)) for key, it in self._module.named_parameters(remove_duplicate=False)]

    def _weights_in(self, state: dict[str, Any]) -> dict[str, Any]:
        return {self._name_of(key): it for key, it in state.items() if is_torch_tensor(it) and not _is_lazy(it)}

    def _others_in(self, state: dict[str, Any]) -> Contents:
        others = {self._short(key): it for key, it in state.items() if not is_torch_tensor(it)}
        return _contents_of(others, self._name) if others else Contents([])

    def read(self) -> Contents:
        state = self._module.state_dict()
        others = self._others_in(state)
        return Contents(others.values, others.arrays, self._weights_in(state))

    def _make_room(self, state: dict[str, Any], source: Source) -> bool:
        """For what takes its shape in training: a lazy parameter, or a buffer. False if the checkpoint has no tensor of ours."""
        torch, parameters, has_any = sys.modules["torch"], dict(self.name_parameters()), False
        for key, value in state.items():
            if not (stored := source.find_tensor(self._name_of(key))):
                continue
            has_any = True
            if _is_lazy(value):
                value.materialize(stored.shape)
            elif not is_torch_tensor(value) or not (self._name_of(key) in parameters or value.is_complex() or is_dtensor(value)
                                                    or tuple(value.shape) == stored.shape):
                state[key] = torch.empty(stored.shape, dtype=getattr(torch, DTYPES[stored.dtype][2]))
        return has_any

    def prepare(self, source: Source) -> Loading | None:
        state, found = self._module.state_dict(), source.find_values()
        if not self._make_room(state, source) and not found:
            return None
        stored = found[0] if found else {}
        weights = self._weights_in({key: it for key, it in state.items() if self._short(key) not in stored})
        source.claimed.update(map(memory_key, weights.values()))
        decoder = Decoder(source.claimed)
        for key in state:
            if self._short(key) in stored:
                state[key] = decoder.decode(stored[self._short(key)], state[key])
        others = Contents(found, decoder.arrays) if found else self._others_in(state)
        # A state_dict may hold copies.
        return Contents(others.values, others.arrays, weights), lambda: self._module.load_state_dict(state)


class Optimizer:
    """Its state goes by the names of parameters, since their positions change when ranks share them out anew."""

    def __init__(self, name: str, optimizer: Any, modules: Callable[[], list[Module]]) -> None:
        self._name, self._optimizer, self._modules = name, optimizer, modules

    def _parameters(self, state: dict[str, Any]) -> dict[int, tuple[str, Any]]:
        """By its index in that state_dict, each one's name and itself. Of tied names, the first."""
        names = {key: name for name, key in sorted((it for module in self._modules() for it in module.name_parameters()),
                                                   reverse=True)}
        return {index: (names.get(id(parameter), str(index)), parameter)
                for packed, group in zip(state[_GROUPS], self._optimizer.param_groups)
                for index, parameter in zip(packed["params"], group["params"])}

    def read(self) -> Contents:
        state = self._optimizer.state_dict()
        parameters = self._parameters(state)
        named = {parameters[index][0]: own for index, own in state["state"].items()}
        groups = [{**group, "params": [parameters[index][0] for index in group["params"]]} for group in state[_GROUPS]]
        rest = {key: it for key, it in state.items() if key != "state"}
        return _contents_of({**named, **rest, _GROUPS: groups}, self._name)

    def prepare(self, source: Source) -> Loading | None:
        if not (found := source.find_values()):
            return None
        current, decoder = self._optimizer.state_dict(), Decoder(source.claimed)
        restored = {key: decoder.decode(found[0][key], it) for key, it in current.items() if key in found[0]}
        if len(restored[_GROUPS]) != len(current[_GROUPS]):
            raise ValueError(f"it has {len(current[_GROUPS])} groups, and the checkpoint has {len(restored[_GROUPS])}")
        for group, own in zip(restored[_GROUPS], current[_GROUPS]):
            group.update({key: own[key] for key in ("params", "param_names") if key in own})
        restored["state"], stored_states = {}, _states_in(found[0])
        for index, (name, parameter) in self._parameters(current).items():
            if name not in stored_states:
                if not (others := source.find_values(lambda values: name in _states_in(values))):
                    raise ValueError(f"the checkpoint's has no parameter {name}. Track the same modules as that run did")
                stored_states.update(_states_in(others[0]))
            if stored_states[name] is not None:
                restored["state"][index] = decoder.decode(stored_states[name], current["state"].get(index), parameter)
        return Contents(found, decoder.arrays), lambda: self._optimizer.load_state_dict(restored)


def _states_in(values: dict[str, Any]) -> dict[str, Any]:
    return {name: values.get(name) for group in values[_GROUPS] for name in group["params"]}


def adapt(name: str, value: Any, modules: Callable[[], list[Module]]) -> Tracked:
    if is_of(value, "torch.nn", "Module"):
        return Module(name, value)
    if is_of(value, "torch.optim", "Optimizer"):
        return Optimizer(name, value, modules)
    if hasattr(value, "state_dict") and hasattr(value, "load_state_dict"):
        return Plain(name, value.state_dict, value.load_state_dict)
    if isinstance(value, dict):
        return Plain(name, lambda: value, lambda restored: fill_in_place(value, restored, set()))
    if is_generator(value):
        return Generators(name, value)
    raise TypeError(f"{name} is a {type(value).__name__}, which has no state_dict and load_state_dict. "
                    "Track a dict that holds it")
