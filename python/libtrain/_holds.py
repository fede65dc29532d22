"""Keeps the memory of added arrays, and tells whether the program still has it too.

That is read from counts of references: Python's for a buffer, and torch's for a tensor's storage. A buffer whose memory
belongs to anything else, such as a mapped file or another library, is taken to be in use.
"""
import array
import collections
import gc
import sys
import weakref
from dataclasses import dataclass
from typing import Any, Collection, Iterable, Mapping

from ._arrays import Memory, is_torch_tensor

_MANAGED_BUFFER = type(gc.get_referents(memoryview(b""))[0])  # what the views of one export share
_SAMPLE_BYTES = 1024


def count_references_to_values(mapping: Mapping[str, Any]) -> dict[str, int]:
    return {key: sys.getrefcount(mapping[key]) for key in mapping}


OF_A_LONE_VALUE = count_references_to_values({"": object()})[""]  # which only the mapping refers to


@dataclass
class Hold:
    """One of `view` and `storage` is set, unless `other` keeps memory whose users cannot be counted."""

    view: memoryview | None = None
    storage: Any = None
    other: object = None
    storage_place: tuple[int, int] = (0, 0)
    counts_users: bool = False
    # A module's state_dict, whose tensor only stands for the module's own. That is no use of the memory, unless it is trained.
    state_dict: "weakref.ref[Any] | None" = None
    key: str = ""
    sample: list[int] | None = None  # of the bytes that a restore left, if only that tensor had them then

    def has_moved(self) -> bool:
        """torch frees a storage's memory when it resizes or shares it."""
        return self.storage is not None and (self.storage.data_ptr(), self.storage.nbytes()) != self.storage_place

    def find_alias(self) -> Any:
        """The state_dict's tensor, if the program has kept the dict, and has no other name for the tensor."""
        mapping = self.state_dict and self.state_dict()
        if not mapping or self.key not in mapping or sys.getrefcount(mapping[self.key]) > OF_A_LONE_VALUE:
            return None
        tensor = mapping[self.key]
        return tensor if is_torch_tensor(tensor) and tensor.untyped_storage()._cdata == self.storage._cdata else None

    def take_sample(self) -> list[int]:
        whole = bytes_of(self.storage)
        return list(whole[::len(whole) // _SAMPLE_BYTES | 1].tolist())


def bytes_of(storage: Any) -> Any:
    """A tensor over all of it. One that was kept would count as the program's use of the storage."""
    torch = sys.modules["torch"]
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


def _storage_users(storage: Any) -> int:
    """The tensors that use it."""
    return int(sys.modules["torch"]._C._storage_Use_Count(storage._cdata)) - 1


def _can_count_users() -> bool:
    """From torch 2.1 on."""
    return hasattr(sys.modules["torch"]._C, "_storage_Use_Count")


def hold_of(given: Any, memory: Memory, alias_in: tuple[Any, str] | None) -> Hold:
    if isinstance(memory.owner, memoryview):
        return Hold(view=memory.owner)
    if not is_torch_tensor(given):
        return Hold(other=memory.owner)
    storage = given.untyped_storage()
    hold = Hold(storage=storage, storage_place=(storage.data_ptr(), storage.nbytes()), counts_users=_can_count_users())
    if alias_in:
        hold.state_dict, hold.key = weakref.ref(alias_in[0]), alias_in[1]
    return hold


def find_aliases(state_dict: Any) -> set[str]:
    """The keys of a module's state_dict whose tensors only stand for the module's own."""
    if not hasattr(state_dict, "_metadata") or "torch" not in sys.modules or not _can_count_users():
        return set()
    torch = sys.modules["torch"]
    storages = {key: value.untyped_storage() for key, value in state_dict.items()
                if type(value) is torch.Tensor and value.layout == torch.strided}
    in_dict = collections.Counter(storage._cdata for storage in storages.values())
    return {key for key, storage in storages.items() if _storage_users(storage) > in_dict[storage._cdata]}


def _is_numpy_array(thing: object) -> bool:
    return isinstance(thing, getattr(sys.modules.get("numpy"), "ndarray", ()))


def _lender_of(thing: Any) -> object:
    """What keeps its memory, or None if it does so itself or does not say."""
    if isinstance(thing, (memoryview, _MANAGED_BUFFER)):
        return next(iter(gc.get_referents(thing)), None)
    return thing.base if _is_numpy_array(thing) else None


def _follow_lenders(views: Iterable[memoryview]) -> tuple[dict[int, Any], dict[int, int | None]]:
    """All that the views lead to, by id; and the id of each one's lender."""
    things: dict[int, Any] = {}
    lenders: dict[int, int | None] = {}
    for view in views:
        thing: object = _lender_of(view)
        lenders[id(view)] = id(thing)
        while thing is not None and id(thing) not in things:
            things[id(thing)] = thing
            lender = _lender_of(thing)
            lenders[id(thing)] = None if lender is None else id(lender)
            thing = lender
    return things, lenders


def _is_owner_left_alone(owner: Any) -> bool:
    """For the last of a chain of lenders, to which only that chain refers."""
    if is_torch_tensor(owner):
        return _can_count_users() and _storage_users(owner.untyped_storage()) == 1
    return bool(owner.flags.owndata) if _is_numpy_array(owner) else isinstance(owner, (bytes, bytearray, array.array))


def _unused_views(views: Collection[memoryview], ignored: int) -> set[int]:
    things, lenders = _follow_lenders(views)
    from_within = collections.Counter(lenders.values())
    # How many references there are to something that has none but ours depends on the version of Python.
    things[0] = object()
    references = {key: sys.getrefcount(things[key]) for key in things}

    def owner_of(key: int) -> int:
        while (lender := lenders[key]) is not None:
            key = lender
        return key

    used = {owner_of(key) for key in things if key not in (0, ignored) and references[key] - references[0] > from_within[key]}
    return {id(view) for view in views
            if owner_of(id(view)) not in used and _is_owner_left_alone(things[owner_of(id(view))])}


def find_let_go(holds: dict[str, Hold], ignored: object = None, trusts_aliases: bool = False) -> list[str]:
    """The names whose memory nothing else refers to, but perhaps `ignored`."""
    unused = _unused_views([hold.view for hold in holds.values() if hold.view is not None], id(ignored))
    aliases: dict[int, set[int]] = collections.defaultdict(set)
    for hold in holds.values():
        if hold.storage is not None:
            aliases[hold.storage._cdata] |= {id(None if trusts_aliases else hold.find_alias()), id(ignored)} - {id(None)}
    return [name for name, hold in holds.items()
            if id(hold.view) in unused
            or (hold.counts_users and _storage_users(hold.storage) <= len(aliases[hold.storage._cdata]))]


def sample_lone_aliases(holds: dict[str, Hold]) -> None:
    """The program may train a state_dict's tensors with no module, as torch.func does. Only their changing can show that."""
    for name in find_let_go(holds):
        if holds[name].state_dict:
            holds[name].sample = holds[name].take_sample()


def trust_trained_aliases(holds: Collection[Hold]) -> None:
    """If one of a state_dict's has changed, then the others are in use too."""
    trained = {id(hold.state_dict()) for hold in holds
               if hold.state_dict and hold.sample is not None and hold.take_sample() != hold.sample}
    for hold in holds:
        if hold.state_dict and id(hold.state_dict()) in trained:
            hold.state_dict = None
