"""libtrain.open."""
import struct
import zlib
from pathlib import Path

import pytest
from harness import start, tool, trainrun, wait_until
from python_jobs import run_python, shown
from state_files import flip_bit, pattern, state_files
from tensor_files import put_tensors
from trial_files import only_trial

pytestmark = pytest.mark.plain


def test_it_reads_rows_checkpoints_and_tensors_and_loads_no_mpi():
    trainrun(2, "param double lr; tensor w F32 5x3 rows; tensor h BF16 2; tensor own U8 0 own; fill 1;"
                "for 4; log loss 1,4; #2 log odd 1,-inf; state_save_every 2; end", "--trial", "t")
    trial = only_trial()
    flip_bit(state_files(trial.path / "checkpoint_000000")[0], -1)
    with open(trial.path / "result.json", "a") as rows:
        rows.write("damaged\n")
    job = run_python(f"""
        trial = libtrain.open({str(trial.path)!r})
        old, new = trial.checkpoints()
        w, h = new.tensors()["w"], trial.tensors()["h"]
        show(about=[trial.id, trial.name, trial.status, trial.world_size, trial.params, trial.record["id"]],
             rows=[[row["step"], row["loss"], row.get("odd")] for row in trial.rows()],
             spread=next(trial.rows(spread=True))["spread"]["loss"], steps=[old.next_step, new.next_step, new.verify()],
             tensors={{name: [it.dtype, it.numpy().shape] for name, it in libtrain.open_tensors(new.directory).items()}},
             w=w.numpy().tobytes().hex(), box=w.read(offset=[2, 0], extent=[2, 3]).hex(), h=h.numpy().tobytes().hex(),
             refusals=[refusal(old.verify)[:7], refusal(old.tensors()["w"].read)[:7], refusal(w.read, extent=[6, 3])[:10],
                       refusal(w.read, dtype="I32")[:5]],
             mpi="libmpi" in open("/proc/self/maps").read())
    """)
    w, h = pattern("w", 1, 60), pattern("h", 1, 4)
    assert shown(job) == [dict(
        about=[trial.record["id"], "t", "finished", 2, {"lr": 0.5}, trial.record["id"]],
        rows=[[0, 2.5, None], [1, 2.5, None], [2, 2.5, float("-inf")], [3, 2.5, None]],
        spread=dict(min=1, max=4, std=1.5, weight=2, ranks=2, min_rank=0, max_rank=1, nan_rank=-1), steps=[2, 4, None],
        tensors={"w": ["F32", [5, 3]], "h": ["BF16", [2]], "own/rank_0": ["U8", [0]], "own/rank_1": ["U8", [0]]},
        w=w.hex(), box=w[24:48].hex(), h=(b"\0\0" + h[:2] + b"\0\0" + h[2:]).hex(),
        refusals=["format:", "format:", "ValueError", "type:"], mpi=False)]
    assert "damaged lines were skipped: 1" in job.err


def test_texts_histograms_and_images_come_back_as_they_were_logged():
    run_python("""
        import numpy as np
        ctx = libtrain.get_context()
        ctx.log_text("sample", "naïve")
        ctx.log_histogram("list", [1, 2, float("nan")])
        ctx.step(3)
        ctx.log_text("other", "")
        ctx.log_histogram("strided", np.arange(12).reshape(3, 4)[:, ::2])
        ctx.log_image("grey", np.zeros((4, 5), np.uint8))
        ctx.log_image("colour", np.full((3, 1, 2), 7, np.uint8).transpose(1, 2, 0) * np.uint8([1, 2, 3]))
    """)
    job = run_python(f"""
        trial = libtrain.open({str(only_trial().path)!r})
        show(texts=[[it.name, it.step, it.text] for it in trial.texts("sample")],
             histograms=[[it.name, it.step, it.count, it.min, it.max, it.sum, it.sum_squares, it.non_finite,
                          sum(count for lower, upper, count in it.buckets if lower <= upper)] for it in trial.histograms()],
             images=sorted([it.name, it.step, it.width, it.height, it.channels] for it in trial.images()))
        open("colour.png", "wb").write(next(trial.images("colour")).png)
    """)
    assert shown(job) == [dict(texts=[["sample", 0, "naïve"]], images=[["colour", 3, 2, 1, 3], ["grey", 3, 5, 4, 1]],
                               histograms=[["list", 0, 2, 1, 2, 3, 5, 1, 2], ["strided", 3, 6, 0, 10, 30, 220, 0, 6]])]
    png = Path("colour.png").read_bytes()
    at = png.index(b"IDAT")
    row = zlib.decompress(png[at + 4:][:struct.unpack(">I", png[at - 4:at])[0]])
    # Whatever the row's filter, the first pixel has no neighbours.
    assert png.startswith(b"\x89PNG") and len(row) == 7 and list(row[1:4]) == [7, 14, 21]


@pytest.mark.slow
def test_a_running_trial_is_a_dataframe():
    python = tool("ray", "python")
    job = start(1, "context; await begin; for 3; log loss step*2; #1 log odd nan; end; flush; await done")
    wait_until(lambda: list(Path().glob("train_results/*/*/trial.json")))
    reading = run_python(f"""
        trial = libtrain.open({str(only_trial().path)!r})
        before = trial.dataframe()
        open("begin", "w").close()
        while len(frame := trial.dataframe()) < 3:
            time.sleep(0.01)
        show(status=trial.status, before=len(before), loss=frame["loss"].to_dict(), odd=bool(frame["odd"].isna().all()))
    """, python=python)
    assert shown(reading) == [dict(status="running", before=0, loss={"0": 0, "1": 2, "2": 4}, odd=True)]
    Path("done").touch()
    job.wait()


def test_scores_and_the_best_checkpoint_and_tensors_that_outlast_their_checkpoint():
    trainrun(2, "tensor w F32 5x3 rows; step 0; fill 1; log loss 3; state_save 1; step 1; fill 2; log loss 1; state_save 2;"
                "step 2; fill 3; log loss 2; state_save 3", "--trial", "t")
    job = run_python(f"""
        import shutil
        trial = libtrain.open({str(only_trial().path)!r})
        checkpoints = trial.checkpoints()
        opened = [trial.tensors(1), trial.tensors("best"), libtrain.open_tensors("t@best"), trial.tensors()]
        shutil.rmtree(trial.directory)
        show(scores=[[it.metric, it.score, it.is_best] for it in checkpoints], read=[it["w"].read().hex() for it in opened])
    """)
    assert shown(job) == [dict(scores=[["loss", 3, False], ["loss", 1, True], ["loss", 2, False]],
                               read=[pattern("w", version, 60).hex() for version in (1, 2, 2, 3)])]


@pytest.mark.slow
def test_trials_lists_a_storage_an_experiment_and_a_sweep():
    trainrun(1, "log loss 7", "--trial", "s_lone")
    (only_trial().path / "overview.json").unlink()
    Path("grid.json").write_text('{"space": {"lr": {"grid": [1, 2]}}}')
    trainrun(1, "param double lr; log loss 5; log name 6", "--sweep", "grid.json", "--max-concurrent", 1, "--trial", "s")
    trainrun(1, "log loss 9", "--experiment", "other", "--trial", "o")
    Path("train_results/other/broken_12345678").mkdir()
    Path("train_results/other/broken_12345678/trial.json").write_text("{")
    Path("empty").mkdir()
    (sweep,) = Path("train_results").glob("*/*.sweep")
    job = run_python(f"""
        paths = "train_results", {str(sweep.parent)!r}, {str(sweep)!r}
        table = libtrain.trials(paths[1]).dataframe().fillna(0)
        show(names=[[trial.name for trial in libtrain.trials(path)] for path in paths],
             missing=refusal(libtrain.trials, "no")[:3],
             table=table[["name", "params/lr", "loss", "metrics/name"]].values.tolist(),
             empty=len(libtrain.trials("empty").dataframe()))
    """, python=tool("ray", "python"))
    members = [f"{sweep.stem}_00000", f"{sweep.stem}_00001"]
    assert shown(job) == [dict(names=[["s_lone", *members, "o"], ["s_lone", *members], members], missing="io:", empty=0,
                               table=[["s_lone", 0, 7, 0], [members[0], 1, 5, 6], [members[1], 2, 5, 6]])]
    assert "broken_12345678" in job.err


def test_it_reads_a_type_that_libtrain_lacks_and_the_parameters_of_a_file():
    put_tensors("model.safetensors", {"z": ("C64", [1, 2], struct.pack("<4f", 1, 2, 3, 4)), "q": ("F4", [4], b"ab")},
                metadata={"params": '{"hidden": 7}'})
    (seen,) = shown(run_python("""
        stored = libtrain.open_tensors("model.safetensors")
        show(params=stored.params, z=str(stored["z"].numpy().tolist()), q=[stored["q"].shape, stored["q"].read().decode()],
             box=refusal(stored["z"].read, offset=[0, 1]))
    """))
    assert seen.pop("box").startswith("type: ") and seen == {"params": {"hidden": 7}, "z": "[[(1+2j), (3+4j)]]", "q": [[4], "ab"]}
