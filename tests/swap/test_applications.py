"""Applications written for ONNX Runtime, with one line swapped. `make test-swap` runs this.

Each imports its package in a process of its own, after the swap, as a user's program would.
"""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download
from PIL import Image, ImageDraw, ImageFont

import stridewise as sw

LINES = [
    "Padding is an addressing rule",
    "A kernel of three taps with dilation two spans five rows",
    "Invoice 2048 comes to 317.50 in total",
    "The quick brown fox jumps over the lazy dog",
    "Strides may be negative",
]
SENTENCE = "A kernel of three taps with a dilation of two spans five rows of the picture."
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
DETECTOR_RATE = 16000


def _call(engine, application, arguments):
    if engine == "stridewise":
        onnxruntime.InferenceSession = sw.InferenceSession
    result, sessions = application(*arguments)
    assert {type(session).__module__.partition(".")[0] for session in sessions} == {engine}
    return result


def on_each_engine(application, *arguments):
    """Stridewise's result, then ONNX Runtime's."""
    for engine in ("stridewise", "onnxruntime"):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            yield process.submit(_call, engine, application, arguments).result()


def read(page):
    from rapidocr_onnxruntime import RapidOCR

    reader = RapidOCR()
    found, _ = reader(page)
    parts = (reader.text_det.infer, reader.text_cls.infer, reader.text_rec.session)
    return [text for _, text, _ in found], [part.session for part in parts]


def speak(path, settings):
    from piper import PiperVoice, SynthesisConfig

    voice = PiperVoice.load(path)
    [chunk] = voice.synthesize(SENTENCE, SynthesisConfig(**settings))
    return (chunk.audio_float_array, chunk.sample_rate), [voice.session]


def find_speech(audio):
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    detector = load_silero_vad(onnx=True)
    spans = get_speech_timestamps(torch.from_numpy(audio), detector)
    return [(span["start"], span["end"]) for span in spans], [detector.session]


@pytest.fixture(scope="module")
def voice():
    hf_hub_download("rhasspy/piper-voices", f"{VOICE}.json")
    return hf_hub_download("rhasspy/piper-voices", VOICE)


def test_rapidocr_reads_the_same_text():
    page = Image.new("RGB", (1100, 480), "white")
    for number, line in enumerate(LINES):
        ImageDraw.Draw(page).text((40, 40 + 85 * number), line, "black", ImageFont.load_default(32))

    ours, theirs = on_each_engine(read, np.asarray(page))
    assert ours == theirs

    # The recogniser drops some spaces on either engine.
    assert "".join(ours).replace(" ", "") == "".join(LINES).replace(" ", "")


def test_piper_without_noise_makes_the_same_sound(voice):
    (ours, _), (theirs, _) = on_each_engine(speak, voice, {"noise_scale": 0, "noise_w_scale": 0})
    assert ours.shape == theirs.shape
    assert np.linalg.norm(ours - theirs) < 1e-3 * np.linalg.norm(theirs)


def test_silero_finds_pipers_sentence_between_two_hisses(voice):
    speech, rate = next(on_each_engine(speak, voice, {}))
    times = np.arange(0, len(speech), rate / DETECTOR_RATE)
    speech = np.interp(times, np.arange(len(speech)), speech)
    hiss = 0.02 * np.random.default_rng(0).standard_normal(2 * DETECTOR_RATE)

    ours, theirs = on_each_engine(find_speech, np.float32(np.concatenate([hiss, speech, hiss])))
    assert ours == theirs

    slack = DETECTOR_RATE // 4
    assert sum(end - start for start, end in ours) > 0.8 * len(speech)
    assert len(hiss) - slack < ours[0][0] < ours[-1][1] < len(hiss) + len(speech) + slack
