"""A span of TensorFlow's, from Python, with its profiler off and on."""
import json
import time

import tensorflow as tf

SPANS = 100_000


def span_ns() -> float:
    began = time.perf_counter()
    for _ in range(SPANS):
        with tf.profiler.experimental.Trace("forward"):
            pass
    return (time.perf_counter() - began) / SPANS * 1e9


off_ns = span_ns()
tf.profiler.experimental.start("profile")
on_ns = span_ns()
tf.profiler.experimental.stop()
print(json.dumps({"off_ns": off_ns, "on_ns": on_ns}))
