"""Sound files as people have them, and their spectrograms."""

import wave
from pathlib import Path

import av
import librosa
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perceptlab.errors import UserError
from perceptlab.media.audio import Sound, read_audio
from perceptlab.media.spectrograms import Mel


def tone(rate, seconds=1.5):
    return (0.5 * np.sin(2 * np.pi * 440 * np.arange(int(seconds * rate)) / rate)).astype("f")


def encode(path, codec, rate=48000, signs=(1, 1), layout="stereo", video=False):
    with av.open(Path(path), "w") as file:
        film = file.add_stream("mpeg4", rate=5, width=32, height=32) if video else None
        stream = file.add_stream(codec, rate=rate, layout=layout)
        for start in range(0, len(tone(rate)), 1152):
            samples = np.outer(signs, tone(rate)[start : start + 1152]).astype("f")
            frame = av.AudioFrame.from_ndarray(samples, "fltp", layout)
            frame.sample_rate, frame.pts = rate, start
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
        if film:
            file.mux([*film.encode(av.VideoFrame(32, 32, "yuv420p")), *film.encode(None)])
    return Path(path)


def assert_is_the_tone(path):
    middle = read_audio(path, 16000, 10)[4000:20000]
    assert np.abs(np.fft.rfft(middle)).argmax() == 440
    assert middle.std() == pytest.approx(0.5 / 2**0.5, rel=0.06)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("8 bit.wav", "pcm_u8", {"rate": 8000, "signs": [1], "layout": "mono"}),
        ("é 24.WAV", "pcm_s24le", {"rate": 96000}),
        ("pipe:0.wav", "pcm_s32le", {"signs": [1] * 6, "layout": "5.1"}),
        ("opposite phase %d.wav", "pcm_f32le", {"signs": [1, -1]}),
        ("a.flac", "flac", {"rate": 22050}),
        ("a.mp3", "libmp3lame", {}),
        ("a.m4a", "aac", {}),
        ("a.ogg", "libopus", {}),
        ("a.mp4", "aac", {"video": True}),
    ],
)
def test_every_form_gives_the_same_sound(name, codec, options):
    assert_is_the_tone(encode(name, codec, **options))


def test_tags_in_a_windows_encoding():
    content = encode("a.wav", "pcm_s16le").read_bytes()
    assert b"Lavf" in content
    Path("a.wav").write_bytes(content.replace(b"Lavf", "Café".encode("cp1252")))
    assert_is_the_tone(Path("a.wav"))


@pytest.mark.parametrize("name", ["a.wav", "a.flac"])
def test_empty_and_cut_files_are_named(name):
    content = encode(name, {"a.wav": "pcm_s16le", "a.flac": "flac"}[name]).read_bytes()
    for keep in (0, 30, len(content) // 2):
        Path(name).write_bytes(content[:keep])
        with pytest.raises(UserError, match=name):
            read_audio(Path(name), 16000, 10)


def test_a_playlist_opens_no_other_file():
    encode("secret.wav", "pcm_s16le")
    Path("list.mp3").write_text("ffconcat version 1.0\nfile secret.wav\n")
    with pytest.raises(UserError, match="not readable"):
        read_audio(Path("list.mp3"), 16000, 10)


def test_a_clip_past_the_limit_is_refused():
    with wave.open("long.wav", "wb") as file:
        file.setparams((1, 1, 1000, 0, "NONE", ""))
        file.writeframes(bytes(1000 * 3600))
    with pytest.raises(UserError, match="limit of 1 minutes"):
        read_audio(Path("long.wav"), 8000, 60)


@given(st.integers(0, 60), st.binary(min_size=1, max_size=4))
def test_a_damaged_header_gives_sound_or_a_message(tmp_path_factory, at, junk):
    Sound(tone(8000, 0.1), 8000).save(path := tmp_path_factory.mktemp("fuzz") / "a.wav")
    path.write_bytes((content := path.read_bytes())[:at] + junk + content[at + len(junk) :])
    try:
        assert np.isfinite(read_audio(path, 8000, 10)).all()
    except UserError as error:
        assert "a.wav" in str(error)


@pytest.mark.filterwarnings("ignore:n_fft")
@pytest.mark.parametrize("length", [10, 40_000])
def test_spectrograms_are_librosas(length):
    mel, samples = Mel(), np.random.default_rng(0).normal(0, 0.1, length).astype("f")
    theirs = librosa.feature.melspectrogram(y=samples, **mel.for_librosa())
    assert (mel.bands, mel.frame_rate) == (128, 128)
    np.testing.assert_allclose(mel(samples)[:, :-1].T, 10 * np.log10(theirs), atol=0.01)
