"""The structs, enums and functions of include/train/, as ctypes has them. Enums are their names, in order of number."""
from ctypes import (CFUNCTYPE, POINTER, Structure, c_bool, c_char_p, c_double, c_int, c_int32, c_int64, c_size_t, c_uint64,
                    c_void_p)
from typing import Any, Literal

Status = Literal["ok", "argument", "state", "memory", "io", "mpi", "setting", "type", "limit", "dropped", "busy", "format",
                 "rejected", "unavailable"]
Reduction = Literal["mean", "sum", "min", "max", "last", "geometric_mean"]
Direction = Literal["unknown", "lower", "higher"]
SpanKind = Literal["work", "input", "communication"]
# These two count from 1.
StopReason = Literal["signal", "time_limit", "sweep", "complete", "request"]
Dtype = Literal["F32", "F64", "F16", "BF16", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64", "BOOL", "F8_E4M3", "F8_E5M2"]

REPLICATED, SHARDED, PER_RANK = range(3)
MAX_DIMS = 8
Dims = c_int64 * MAX_DIMS
CopyFunction = CFUNCTYPE(c_int, c_void_p, c_void_p, c_size_t, c_bool, c_void_p)
CheckFunction = CFUNCTYPE(c_int, c_void_p, c_void_p, c_size_t)


def _fields(*groups: tuple[Any, str]) -> list[tuple[str, Any]]:
    return [(name, kind) for kind, names in groups for name in names.split()]


class Options(Structure):
    _fields_ = _fields((c_size_t, "size"), (c_char_p, "storage experiment trial metadata params config keep_by from_checkpoint"),
                       (c_double, "checkpoint_every_s time_limit_s"), (c_int32, "keep resume"))


class Resources(Structure):
    _fields_ = _fields((c_char_p, "host cpus gpus"), (c_int, "cpu_count gpu_count numa_node host_count"),
                       (POINTER(c_char_p), "hosts"))


class Storage(Structure):
    _fields_ = _fields((c_char_p, "root experiment_dir trial_dir checkpoint_dir"))


class Event(Structure):
    _fields_ = _fields((c_char_p, "tag"), (c_double, "value"), (c_int64, "step"))


class Tensor(Structure):
    _fields_ = _fields((c_size_t, "size"), (c_char_p, "name"), (c_void_p, "data"), (c_int, "dtype layout ndim"),
                       (Dims, "shape offset extent"), (c_bool, "optional fenced"), (CopyFunction, "copy"), (c_void_p, "user"),
                       (c_bool, "resume_only"))


class TrialInfo(Structure):
    _fields_ = _fields((c_char_p, "directory id name experiment status"), (c_double, "created"), (c_int, "world_size"))


class CheckpointInfo(Structure):
    _fields_ = _fields((c_char_p, "directory"), (c_int64, "next_step"), (c_uint64, "bytes"), (c_int, "world_size"))


class Score(Structure):
    _fields_ = _fields((c_char_p, "metric"), (c_double, "value"), (c_bool, "is_best"))


class Row(Structure):
    _fields_ = _fields((c_int64, "step training_iteration"), (c_double, "timestamp time_total_s"), (c_size_t, "count"))


class Value(Structure):
    _fields_ = _fields((c_char_p, "name"), (c_double, "value min max std weight"), (c_int, "ranks min_rank max_rank nan_rank"))


class Bucket(Structure):
    _fields_ = _fields((c_double, "lower upper count"))


class Histogram(Structure):
    _fields_ = _fields((c_double, "count min max sum sum_squares non_finite"), (c_size_t, "bucket_count"),
                       (POINTER(Bucket), "buckets"))


class Image(Structure):
    _fields_ = _fields((c_int, "width height channels"), (c_size_t, "png_bytes"), (c_void_p, "png"))


class Summary(Structure):
    _fields_ = _fields((c_char_p, "name"), (c_int64, "step"), (c_double, "timestamp"), (c_char_p, "text"),
                       (POINTER(Histogram), "histogram"), (POINTER(Image), "image"))


class TensorInfo(Structure):
    _fields_ = _fields((c_char_p, "name"), (c_int, "dtype ndim"), (Dims, "shape"), (c_int64, "count"), (c_uint64, "bytes"),
                       (c_char_p, "foreign"))


class StatusResult:
    """Stands for train_status_t, which is raised."""


# The result and then the arguments, of each function that is named, without its "train_".
Prototypes = dict[str, tuple[Any, ...]]
_status, _pointer, _text = StatusResult, c_void_p, c_char_p

TRAINER: Prototypes = {
    "last_error": (_text,),
    "get_context": (_pointer,),
    "init": (_status, _pointer),
    "init_fortran_comm": (_status, c_int, _pointer),
    "finalize": (_status,),
    "fail": (_status, _pointer, _text),
    "get_world_rank get_world_size get_local_rank get_local_world_size get_node_rank get_node_count get_fortran_comm "
    "get_gpu get_checkpoint_world_size get_stop_reason": (c_int, _pointer),
    "get_experiment_name get_trial_name get_trial_id get_trial_dir get_metadata": (_text, _pointer),
    "get_trial_resources": (POINTER(Resources), _pointer),
    "get_storage": (POINTER(Storage), _pointer),
    "param_double param_int param_bool param_string allreduce_metric": (_status, _pointer, _text, _pointer),
    "param_doubles param_ints param_strings": (_status, _pointer, _text, _pointer, _pointer),
    "barrier flush profiler_export state_fence state_wait state_check_replicas": (_status, _pointer),
    "broadcast allreduce_float allreduce_double": (_status, _pointer, _pointer, c_size_t, c_int),
    "allgather": (_status, _pointer, _pointer, c_int64, c_size_t),
    "reduce_scatter_float": (_status, _pointer, _pointer, c_int64, c_int),
    "set_total_steps state_save state_save_if_due": (_status, _pointer, c_int64),
    "set_reduction": (_status, _pointer, _text, c_int),
    "describe_metric": (_status, _pointer, _text, _text, c_int, _text),
    "log_histogram_float log_histogram_double": (_status, _pointer, _text, _pointer, c_size_t),
    "log_text": (_status, _pointer, _text, _text),
    "log_image": (_status, _pointer, _text, _pointer, c_int, c_int, c_int),
    "write_events": (_status, _pointer, _pointer, c_size_t, c_bool),
    "checkpoint_begin": (_status, _pointer, c_int64, _pointer),
    "checkpoint_commit": (_status, _pointer, c_bool),
    "get_checkpoint": (_text, _pointer, _pointer),
    "should_stop should_checkpoint": (c_bool, _pointer),
    "span_arg_int": (None, _pointer, _text, c_int64),
    "span_arg_double counter": (None, _pointer, _text, c_double),
    "span_arg_string": (None, _pointer, _text, _text),
    "collective_begin": (None, _pointer, _text, _text, c_int64),
    "collective_end": (None, _pointer),
    "instant": (None, _pointer, _text),
    "profiler_start": (_status, _pointer, _text, _pointer),
    "state_add state_restore state_set_stream": (_status, _pointer, _pointer),
    "state_set_check": (_status, _pointer, CheckFunction, _pointer),
    "state_find": (c_bool, _pointer, _text, _pointer),
    "state_remove": (_status, _pointer, _text),
    "state_read": (_status, _pointer, _text, _pointer, _pointer),
    "shard": (None, c_int64, c_int, c_int, _pointer, _pointer),
    "data_step": (c_int64, _pointer, c_int64),
    "sample_at": (c_int64, c_uint64, c_int64, c_int64),
}

READER: Prototypes = {
    "last_error": (_text,),
    "trial_open tensors_open": (_status, _text, _pointer),
    "trial_close rows_close summaries_close tensors_close": (None, _pointer),
    "trial_info": (POINTER(TrialInfo), _pointer),
    "trial_record trial_params": (_text, _pointer),
    "trial_checkpoint trial_checkpoint_score": (_status, _pointer, c_size_t, _pointer),
    "checkpoint_verify": (_status, _text),
    "rows_open rows_next summaries_open summaries_next": (_status, _pointer, _pointer),
    "rows_value": (POINTER(Value), _pointer, c_size_t),
    "rows_damaged": (c_uint64, _pointer),
    "tensors_params": (c_char_p, _pointer),
    "tensors_info": (POINTER(TensorInfo), _pointer, c_size_t),
    "tensors_read": (_status, _pointer, _text, _pointer, _pointer, c_int, _pointer, c_size_t),
}
