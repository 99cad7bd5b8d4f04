"""From recordings to timelines, subtitles and sentences."""

import io
import json
import subprocess
import sys
import time
from concurrent.futures import Future
from pathlib import Path

import numpy as np
import pytest

import perceptlab
from benchmarks.listening import transcript, word_error_rate
from lit_modules.tagger.seconds import Second
from lit_modules.tagger.timeline import Event, Timeline
from lit_modules.tagger.wording import Subtitles, describe
from perceptlab.media.audio import Sound, read_audio
from tests.helpers import REPO, main, run
from tests.media.test_tracks import record, zeroed

RATE = 8000
TIME = np.arange(2 * RATE) / RATE
HUM = 0.2 * np.sin(2 * np.pi * 200 * TIME)
CHIRP = 0.2 * np.sin(2 * np.pi * 2000 * TIME + 60 * np.sin(25 * TIME))
GAP = 0 * TIME


def test_events_subtitles_and_the_paragraph(demo_run):
    Sound(np.concatenate([HUM, GAP] * 8 + [CHIRP, GAP]), RATE).save(Path("long.wav"))
    run("predict", demo_run("tagger"), "long.wav", "--out", "out")
    found = json.loads(Path("out/long.json").read_text())
    events = [(e["label"], e["start"], e["end"], e["rare"]) for e in found["events"]]
    assert events == [
        *(("Hum", 4 * i, 4 * i + 2, False) for i in range(8)),
        ("Chirp", 32, 34, True),
    ]
    assert Path("out/long.txt").read_text() == (
        "The recording lasts 36 seconds. Hum is heard 8 times from 0:00 on, for 16 seconds in all. "
        "Unusual in this recording: chirp at 0:32.\n"
    )
    assert "9\n00:00:32,000 --> 00:00:34,000\n[chirp]\n" in Path("out/long.srt").read_text()
    assert Path("out/long.vtt").read_text().startswith("WEBVTT\n\n00:00:00.000 --> 00:00:02.000\n")


def test_silence_and_faint_noise_are_no_events(demo_run):
    noise = np.random.default_rng(0).normal(0, 10 ** (-55 / 20), 20 * RATE)
    for found in perceptlab.load(demo_run("tagger")).predict([(0 * noise, RATE), (noise, RATE)]):
        assert found["events"] == []
        assert found["description"].endswith("No sound was detected.")


def test_live_sound_gives_results_before_it_ends(demo_run):
    Sound(np.concatenate([HUM, GAP] * 10), RATE).save(Path("live.wav"))
    command = [
        sys.executable,
        "-m",
        "perceptlab",
        "predict",
        demo_run("tagger"),
        "-",
        "--out",
        Path.cwd(),
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, cwd=REPO) as process:
        process.stdin.write(Path("live.wav").read_bytes()[: 44 + 2 * RATE * 12])
        process.stdin.flush()
        deadline = time.monotonic() + 120
        while not (Path("stdin.srt").exists() and "[hum]" in Path("stdin.srt").read_text()):
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)
    assert len(json.loads(Path("stdin.json").read_text())["events"]) == 3


def test_labels_stay_text_in_subtitles():
    subtitles = Subtitles(srt := io.StringIO(), vtt := io.StringIO())
    subtitles.add(0, 1, "<b>{\\an8} a & b\n\n--> c")
    assert vtt.getvalue().endswith("&lt;b&gt;{\\an8} a &amp; b --&gt; c\n\n")
    assert not set("<>{}") & set(srt.getvalue().split("\n")[2])


@pytest.fixture
def sentence(shared):
    file = min((shared / "data/speech").glob("*.wav"))
    return read_audio(file, RATE, 30), file.with_suffix(".txt").read_text()


@pytest.mark.parametrize("logit", [5, -5])
def test_voice_labels_route_the_speech(logit, sentence):
    routed = []
    timeline = Timeline(["Male_speech"], [0], RATE, routed.append, lambda *_: None)
    timeline._release = lambda before: None
    for samples in np.split(sentence[0], range(RATE, len(sentence[0]), RATE)):
        timeline.add(Second(samples, -20, np.array([logit])))
    timeline.finish()
    assert bool(routed) == (logit > 0)


def test_speech_between_other_sounds_is_transcribed_in_its_place(demo_run, sentence):
    samples, truth = sentence
    model = perceptlab.load(demo_run("tagger"), asr="whisper-tiny")
    found = model.predict((np.concatenate([HUM, GAP, CHIRP, GAP, samples, GAP, HUM]), RATE))
    assert word_error_rate(transcript(found), truth) < 0.3
    [speech] = [event for event in found["events"] if "text" in event]
    assert 7.5 < speech["start"] < 9 and speech["end"] < 8.5 + len(samples) / RATE


@pytest.mark.parametrize("tenths", range(10))
@pytest.mark.parametrize("after", [0, 3])
def test_the_edges_of_a_sentence_are_no_sounds(tenths, after, sentence):
    recording = np.pad(sentence[0], ((20 + tenths) * RATE // 10, after * RATE))
    shown = []
    timeline = Timeline(["Sneeze"], [0], RATE, None, lambda *cue: shown.append(cue[2]))
    for number, samples in enumerate(np.split(recording, range(RATE, len(recording), RATE))):
        level = 20 * np.log10(abs(samples).max() + 1e-9)
        timeline.add(Second(samples, level, np.array([5 if level > -60 or not number else -5])))
    timeline.finish()
    assert [event.label for event in timeline.events] == ["Sneeze", "speech"]
    assert shown == ["[sneeze]", "[speech]"]
    assert timeline.events[0].end == 1


def followed(samples, words):
    (future := Future()).set_result(words)
    shown = []
    timeline = Timeline(["Sneeze"], [0], RATE, lambda _: future, lambda *cue: shown.append(cue[2]))
    for second in np.split(samples, range(RATE, len(samples), RATE)):
        timeline.add(Second(second, -20, np.array([-5])))
    timeline.finish()
    return timeline.events, shown


def test_speech_is_reported_without_its_words(sentence):
    events, shown = followed(sentence[0], "")
    assert [(event.label, event.text) for event in events] == [("speech", None)]
    assert shown == ["[speech]"]
    assert "Someone speaks" in describe(events, 9)


def test_a_moment_of_voice_is_speech_only_with_words(sentence):
    moment = np.pad(sentence[0][4 * RATE // 10 : 7 * RATE // 10], RATE)
    assert followed(moment, "He.")[1] == ["He."]
    assert followed(moment, "") == ([], [])


def test_the_first_known_words_are_quoted():
    events = [Event("speech", 0, 1), Event("speech", 2, 3, text="Hello.")]
    assert describe(events, 9).endswith('The first clear words are: "Hello."')


def test_a_damaged_recording_is_described_to_its_end(demo_run, capsys):
    record("a.mp4", "aac", [2, 3, 8, 9], film=(0, 10), spoil=zeroed(20))
    assert main(["predict", str(demo_run("tagger")), "a.mp4", "--out", "out"]) != 0
    assert "a.mp4: damaged at 2.4 s; the results cover all the rest" in "".join(capsys.readouterr())
    found = json.loads(Path("out/a.json").read_text())
    assert found["duration"] == pytest.approx(10, abs=0.1)
    assert {2, 8} <= {int(t) for e in found["events"] for t in np.arange(e["start"], e["end"])}
    assert all(e["end"] <= 5 or e["start"] >= 7 for e in found["events"])
