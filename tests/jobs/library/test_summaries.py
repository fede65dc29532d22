"""Images, and reading them back with the texts and histograms."""
import base64
import struct
import zlib
from pathlib import Path

import pytest
from harness import TRAINCTL, alone, run, start, start_in, trainrun, wait_until
from trial_files import only_trial


def decode(png):
    """Gives the width, height, channels and pixels, having checked every checksum."""
    assert png[:8] == b"\x89PNG\r\n\x1a\n"
    chunks, at = {}, 8
    while at < len(png):
        (size,) = struct.unpack_from(">I", png, at)
        assert struct.unpack_from(">I", png, at + 8 + size) == (zlib.crc32(png[at + 4:at + 8 + size]),)
        chunks[png[at + 4:at + 8]] = png[at + 8:at + 8 + size]
        at += 12 + size
    assert list(chunks) == [b"IHDR", b"IDAT", b"IEND"]
    width, height, bits, colour = struct.unpack(">IIBB3x", chunks[b"IHDR"])
    channels, rows = {0: 1, 2: 3, 6: 4}[colour], zlib.decompress(chunks[b"IDAT"])
    assert (bits, len(rows), set(rows[::width * channels + 1])) == (8, height * (width * channels + 1), {1})
    return width, height, channels, rows


def pixels_of(png):
    width, height, channels, rows = decode(png)
    pixels = bytearray()
    for start_of_row in range(1, len(rows), width * channels + 1):
        for place, difference in enumerate(rows[start_of_row:start_of_row + width * channels]):
            pixels.append((difference + (pixels[-channels] if place >= channels else 0)) % 256)
    return width, height, channels, bytes(pixels)


def picture(width, height, channels, first=0):
    return width, height, channels, bytes((first + place) % 256 for place in range(width * height * channels))


def stored_images(trial):
    return [(line["step"], line["name"], pixels_of(base64.b64decode(line["image"]["png"], validate=True)))
            for line in trial.lines("summaries.json")]


def test_a_text_keeps_all_but_its_invalid_bytes():
    assert "status 0 0" in alone("text sample caf%c3%a9%ff%20au%20lait%e2%82; status").out
    assert [line["text"] for line in only_trial().lines("summaries.json")] == ["café\ufffd au lait\ufffd\ufffd"]
    (events,) = only_trial().path.glob("events.out.tfevents.*")
    assert "café\ufffd au lait".encode() in events.read_bytes()


def test_images_of_every_kind_keep_their_pixels():
    shapes = [(1, 1, 1), (2, 1, 1), (3, 1, 1), (7, 5, 3), (5, 7, 4), (300, 200, 3)]
    alone("; ".join(f"image i{index} {width} {height} {channels}" for index, (width, height, channels) in enumerate(shapes)))
    assert stored_images(only_trial()) == [(0, f"i{index}", picture(*shape)) for index, shape in enumerate(shapes)]
    assert [(line["image"]["width"], line["image"]["height"], line["image"]["channels"])
            for line in only_trial().lines("summaries.json")] == shapes


def test_a_step_keeps_the_first_image_of_the_lowest_rank_and_a_resume_sets_later_ones_aside():
    trainrun(3, "for 4; @0 sleep 0.02; image all 4 2 3; image all 1 1 1; @2 image last 2 2 1; save_every 2;"
                "first #2 flush; first #2 barrier; first #2 exit 1; end", "--max-restarts", 1)
    assert stored_images(only_trial()) == [image for step in range(4) for image in (
        (step, "all", picture(4, 2, 3, step)), (step, "last", picture(2, 2, 1, step + 200)))]


def test_the_largest_image_arrives_whole_from_another_rank():
    trainrun(2, "for 2; @1 image big 2048 2048 4 noise; log loss 1; end")
    trial = only_trial()
    assert [decode(base64.b64decode(line["image"]["png"]))[:3] for line in trial.lines("summaries.json")] == [(2048, 2048, 4)] * 2
    assert trial.record["dropped"] == 0
    run(TRAINCTL, "verify")


@pytest.mark.parametrize("shape, cause", [
    ("2 2 2", "1, 3 or 4 channels, not 2"), ("0 5 1", "cannot have 0 by 5 pixels"), ("5 -1 1", "cannot have 5 by -1 pixels"),
    ("2048 2049 4", "may have 16 MiB"), ("2147483647 2147483647 4", "may have 16 MiB")])
def test_a_bad_image_is_refused(shape, cause):
    job = alone(f"image bad {shape}; status; log loss 1")
    assert cause in job.out
    assert not (only_trial().path / "summaries.json").exists()
    only_trial().check_whole("loss", [(0, 1)])


def test_the_reader_gives_each_summary_once_merged_and_follows_a_running_trial():
    job = start(2, "for 2; #1 await go; text note hello; histogram w 1 2,3; flush; histogram w 1 2; #1 image i 3 2 4; flush; end")
    wait_until(lambda: [path for path in Path().glob("train_results/*/*/summaries.json") if path.read_text().count("\n") == 3])
    trial = only_trial().path
    reader = start_in("alone", 1, f"summaries {trial}; print more; touch go; await ended; summaries {trial}")
    job.wait()
    spoilt_image = (trial / "summaries.json").read_text().splitlines()[-1].replace('"png":"', '"png":"!')
    with open(trial / "summaries.json", "a") as file:
        file.write(f'{{"step": damaged\n{spoilt_image}\n')
    Path("ended").touch()
    reader.wait()
    *lines, image = reader.out.splitlines()
    histogram = "w histogram 5 1 2 6 1:1.0625:4 2:2.125:1"
    assert lines == ["0 note text hello", f"0 {histogram}", "more", "1 note text hello", f"1 {histogram}"]
    assert image.split()[:-1] == "1 i image 3 2 4".split()
    assert pixels_of(bytes.fromhex(image.split()[-1])) == picture(3, 2, 4, 1)
