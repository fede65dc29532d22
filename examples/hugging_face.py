"""A callback that gives Hugging Face's Trainer libtrain's metrics, checkpoints and stops, and a tiny model that uses it.

    trainrun -n 2 --resume-same --checkpoint-every 10s examples/hugging_face.py
"""
from pathlib import Path
from typing import Any

import libtrain
import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainerCallback, TrainingArguments, set_seed


class LibtrainCallback(TrainerCallback):
    """The Trainer keeps its own loop and its own files. libtrain says when to save them, and commits them."""

    def __init__(self, ctx: libtrain.Context) -> None:
        self.ctx = ctx

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.ctx.set_total_steps(state.max_steps)

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.ctx.step(state.global_step)

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, Any], **_: Any) -> None:
        self.ctx.log({name: value for name, value in logs.items() if isinstance(value, (int, float))})

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        control.should_training_stop |= self.ctx.should_stop()
        control.should_save |= self.ctx.should_checkpoint() or control.should_training_stop

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.ctx.barrier()  # Every rank has written its files.
        with self.ctx.checkpoint(state.global_step) as directory:
            if self.ctx.get_world_rank() == 0:
                Path(args.output_dir, f"checkpoint-{state.global_step}").rename(directory / "trainer")

    def start(self) -> str | None:
        checkpoint = self.ctx.get_checkpoint()
        return str(checkpoint.directory / "trainer") if checkpoint else None


def main() -> None:
    ctx = libtrain.get_context()
    set_seed(1)
    # On several CPU ranks the Trainer loads its optimiser to "cpu:0", which torch does not know.
    torch.serialization.register_package(11, lambda _: None, lambda storage, place: storage if place == "cpu:0" else None)
    model = GPT2LMHeadModel(GPT2Config(vocab_size=32, n_positions=16, n_embd=32, n_layer=1, n_head=2))
    counts = [torch.arange(first, first + 16) % 32 for first in range(512)]
    # The output lies in the trial, so that moving a checkpoint copies nothing.
    args = TrainingArguments(f"{ctx.get_trial_dir()}/trainer", max_steps=ctx.param("steps", 300), learning_rate=0.003,
                             logging_steps=1, save_strategy="no", report_to="none", disable_tqdm=True, use_cpu=True,
                             ddp_backend="gloo" if ctx.get_world_size() > 1 else None)
    callback = LibtrainCallback(ctx)
    trainer = Trainer(model, args, train_dataset=[{"input_ids": ids, "labels": ids} for ids in counts], callbacks=[callback])
    trainer.train(resume_from_checkpoint=callback.start())


if __name__ == "__main__":
    main()
