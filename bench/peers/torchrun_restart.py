"""Run by torchrun on two ranks: rank 1 is killed once. Prints when, and when the next attempt has made a step."""
import json
import os
import signal
import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
dist.all_reduce(torch.zeros(10))
if os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
    time.sleep(0.3)
    if dist.get_rank() == 1:
        print(json.dumps({"killed_at": time.monotonic()}), flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
    dist.all_reduce(torch.zeros(10))
elif dist.get_rank() == 0:
    print(json.dumps({"first_step_at": time.monotonic()}), flush=True)
dist.destroy_process_group()
