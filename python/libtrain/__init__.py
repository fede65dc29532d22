"""Ranks, parameters, metrics and checkpoints for programs that train over MPI.

`get_context` is for a trainer, and `open` and `trials` read trials. Only the first starts MPI.
"""
from ._context import Context, Resources, StartingCheckpoint, Storage, get_context, init
from ._described import StoredTensor
from ._library import Error
from ._native import TRAIN_VERSION
from ._state import State, sample_at, shard
from ._tensors import Tensor, Tensors, open_tensors
from ._trial import Checkpoint, Histogram, Image, Text, Trial
from ._trial import open as open  # noqa: F401 (`import *` must not hide the built-in)
from ._trials import Trials, trials

__version__ = TRAIN_VERSION
__all__ = ["Checkpoint", "Context", "Error", "Histogram", "Image", "Resources", "StartingCheckpoint", "State", "Storage",
           "StoredTensor", "Tensor", "Tensors", "Text", "Trial", "Trials", "get_context", "init", "open_tensors", "sample_at",
           "shard", "trials"]
