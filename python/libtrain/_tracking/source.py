"""What the run's checkpoint has of one tracked object, and what such an object gives the tracker."""
import ctypes
import json
from dataclasses import dataclass, field
from typing import Any, Callable, Protocol

from .._described import StoredTensor, find_stored
from .._library import encode, trainer


class Source:
    def __init__(self, context: int, name: str, claimed: set[int], next_step: Callable[[], int]) -> None:
        self._ctx, self._name = context, name
        self.claimed = claimed  # see Decoder
        self.next_step = next_step  # once the restore is over
        self.rank: int = trainer().get_world_rank(context)
        ranks = trainer().get_world_size(context)
        self.own_text = self._text_of(self.rank)  # first, as a read may still get past a damaged checkpoint
        self.earlier_ranks: int = trainer().get_checkpoint_world_size(context)
        self.has_other_ranks = self.earlier_ranks not in (0, ranks)
        for rank in range(self.rank + ranks, self.earlier_ranks, ranks):
            self._text_of(rank)  # or the checkpoint would be kept for their sake

    def _text_of(self, rank: int) -> bytearray:
        name, size = encode(f"{self._name}/values/rank_{rank}"), ctypes.c_size_t()
        trainer().state_read(self._ctx, name, None, ctypes.byref(size))
        text = bytearray(size.value)
        if text:
            trainer().state_read(self._ctx, name, (ctypes.c_char * len(text)).from_buffer(text), ctypes.byref(size))
        return text

    def find_values(self, is_wanted: Callable[[Any], bool] = lambda _: True) -> list[Any]:
        """This rank's, or on another number of ranks the lowest one's. A list of one, or of none."""
        for text in map(self._text_of, range(self.earlier_ranks)) if self.has_other_ranks else [self.own_text]:
            if text and is_wanted(values := json.loads(text)["state"]):
                return [values]
        return []

    def find_tensor(self, name: str) -> StoredTensor | None:
        return find_stored(self._ctx, name)


@dataclass
class Contents:
    values: list[Any]  # as values.py gives them. A list of one, or of none
    arrays: dict[str, Any] = field(default_factory=dict)  # that those name
    weights: dict[str, Any] = field(default_factory=dict)  # the only part that is not resume_only


Loading = tuple[Contents, Callable[[], object]]


class Tracked(Protocol):
    def read(self) -> Contents:
        ...

    def prepare(self, source: Source) -> Loading | None:
        """What a restore is to fill, and what to call after it. None if the checkpoint has nothing of this."""
