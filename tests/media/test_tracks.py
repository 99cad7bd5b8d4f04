"""Sound that starts late, drops out, was joined or is damaged comes at its right time."""

import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from av.stream import Disposition

from datamodules.tagger.windows import Spectrogram
from perceptlab.data.decoded import Decoded
from perceptlab.data.samples import Sample
from perceptlab.errors import UserError
from perceptlab.media.audio import DamageError, read_audio, stream_audio
from perceptlab.media.spectrograms import Mel
from tests.helpers import REPO

RATE = 8000
TONE = 0.2 * np.sin(np.arange(4 * RATE))


def record(name, codec, starts, film=None, rate=48000, spoil=None, layout="mono", **options):
    """A second of a tone from each start, and a picture for the `film` range of seconds."""
    with av.open(Path(name), "w", options=options) as file:
        video = file.add_stream("mpeg2video", rate=25, width=32, height=32) if film else None
        stream = file.add_stream(codec, rate=rate, layout=layout, bit_rate=48000)
        packets = encoded(stream, len(starts))
        for number, packet in enumerate(packets):
            second = int(np.clip(packet.pts * packet.time_base // 1, 0, len(starts) - 1))
            shift = round((starts[second] - second) / packet.time_base)
            packet.pts = packet.dts = packet.pts + shift
            if spoil:
                spoil(number, packet)
        for number in range(25 * film[0], 25 * film[1]) if film else ():
            picture = av.VideoFrame(32, 32, "yuv420p")
            picture.pts, picture.time_base = number, Fraction(1, 25)
            packets += video.encode(picture)
        packets += video.encode(None) if film else []
        file.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return Path(name)


def encoded(stream, seconds, pitch=200):
    rate = stream.codec_context.rate
    samples = 0.2 * np.sin(2 * np.pi * pitch * np.arange(seconds * rate) / rate).astype("f")
    frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
    frame.sample_rate, frame.pts, frame.time_base = rate, 0, Fraction(1, rate)
    return [*stream.encode(frame), *stream.encode(None)]


def joined(name, *parts):
    Path(name).write_bytes(b"".join(p if isinstance(p, bytes) else p.read_bytes() for p in parts))
    return Path(name)


def pattern(samples):
    """A character for each second: # for sound, and . for silence."""
    middles = range(RATE // 2, len(samples), RATE)
    return "".join(".#"[int(samples[at : at + 400].std() > 0.05)] for at in middles)


def heard(path):
    return pattern(read_audio(path, RATE, 60))


def despite_damage(path):
    seconds = []
    with pytest.raises(DamageError) as raised:
        seconds.extend(stream_audio(path, RATE))
    return np.concatenate(seconds), str(raised.value)


def zeroed(*numbers):
    return lambda number, packet: number in numbers and packet.update(bytes(packet.size))


@pytest.mark.parametrize(
    ("name", "codec", "starts", "film", "expected"),
    [
        ("late.mkv", "aac", [3, 4], (0, 5), "...##"),
        ("late.mp4", "aac", [3, 4], (0, 5), "...##"),
        ("late.ts", "mp2", [103, 104], (100, 105), "...##"),
        ("later.ts", "mp2", [114], (100, 115), "." * 14 + "#"),
        ("early.mkv", "aac", [0, 1], (1, 2), "##"),
        ("gap.mp4", "aac", [0, 4, 5], (0, 6), "#...##"),
        ("gap.mka", "libopus", [0, 2, 4], None, "#.#.#"),
        ("gap.ts", "mp2", [100, 115], (100, 116), "#" + "." * 14 + "#"),
        ("new clock.ts", "mp2", [100, 900], None, "##"),
        ("offset.mka", "aac", [7, 8], None, "##"),
        ("offset.ts", "mp2", [7000, 7001], None, "##"),
    ],
)
def test_sound_comes_when_a_player_plays_it(name, codec, starts, film, expected):
    options = {"pes_payload_size": "0"} if name.endswith(".ts") else {}
    assert heard(record(name, codec, starts, film, **options)) == expected


@pytest.mark.parametrize("rate", [16000, 44100])
@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        *(("mp3", "libmp3lame"), ("m4a", "aac"), ("aac", "aac"), ("mka", "aac"), ("ts", "mp2")),
        *(("flac", "flac"), ("wma", "wmav2"), ("avi", "libmp3lame"), ("wav", "pcm_f32le")),
    ],
)
def test_a_clean_file_gives_its_decoders_samples(suffix, codec, rate):
    with av.open(path := Path(f"a.{suffix}"), "w") as file:
        file.mux(encoded(file.add_stream(codec, rate=rate, layout="mono", bit_rate=32000), 3))
    with av.open(path) as file:
        floats = av.AudioResampler("flt")
        frames = [part for frame in file.decode(audio=0) for part in floats.resample(frame)]
    expected = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    np.testing.assert_array_equal(read_audio(path, rate, 60), expected)


@pytest.mark.parametrize("default", [0, 1, None])
def test_the_default_track_is_heard(default):
    with av.open("a.mkv", "w") as file:
        streams = [file.add_stream("aac", rate=RATE, layout="mono") for _ in range(2)]
        if default is not None:
            streams[default].disposition = Disposition.default
        file.mux([*encoded(streams[0], 1, 300), *encoded(streams[1], 1, 700)])
    spectrum = np.abs(np.fft.rfft(read_audio(Path("a.mkv"), RATE, 60)[:RATE]))
    assert spectrum.argmax() == (700 if default else 300)


@pytest.mark.parametrize("rates", [(48000, 48000), (16000, 48000), (48000, 16000)])
@pytest.mark.parametrize(
    ("suffix", "codec"),
    [("mp3", "libmp3lame"), ("aac", "aac"), ("ts", "mp2"), ("ogg", "libopus")],
)
def test_joined_files_are_heard_whole(suffix, codec, rates):
    parts = [record(f"{i}.{suffix}", codec, range(3), rate=r) for i, r in enumerate(rates)]
    assert heard(joined(f"a.{suffix}", *parts)) == "######"


@pytest.mark.parametrize("rate", [22050, 44100])
@pytest.mark.parametrize("layouts", [("mono", "stereo"), ("stereo", "mono")])
def test_the_channels_may_change_at_a_join(layouts, rate):
    one = record("1.mp3", "libmp3lame", range(3), rate=44100, layout=layouts[0])
    other = record("2.mp3", "libmp3lame", range(3), rate=rate, layout=layouts[1])
    samples = read_audio(joined("a.mp3", one, other), RATE, 60)
    assert pattern(samples) == "######"
    assert np.abs(np.fft.rfft(samples[4 * RATE : 5 * RATE])).argmax() == 200


@pytest.mark.parametrize("old_tag", [b"", b"TAG" + bytes(125)], ids=["new", "both"])
def test_the_tags_of_joined_mp3s_are_no_damage(old_tag):
    part = record("part.mp3", "libmp3lame", range(3), id3v2_version="0")
    cover = b"ID3\3\0\0\0\4\0\0" + np.random.default_rng(0).bytes(4 << 14)
    assert heard(joined("a.mp3", cover, part, old_tag, cover, part, old_tag)) == "######"


def test_an_absurd_jump_is_named_and_left_out():
    samples, message = despite_damage(record("a.mka", "aac", [0, 10**6]))
    assert pattern(samples) == "##"
    assert message == "a.mka: its clock jumps by 999999 s, which are left out, at 1.0 s"


def test_many_long_gaps_give_bounded_silence():
    samples, _ = despite_damage(record("a.mka", "aac", range(0, 20_000, 1000), rate=RATE))
    assert len(samples) < 3700 * RATE


@pytest.mark.parametrize("shift", [-5, 5])
def test_one_wrong_stamp_moves_nothing(shift):
    content = bytearray(record("a.flv", "aac", [10, 11, 12]).read_bytes())
    with av.open("a.flv") as file:
        packet = list(file.demux())[70]
    content[packet.pos + 4 : packet.pos + 7] = (packet.pts + 1000 * shift).to_bytes(3, "big")
    assert heard(joined("a.flv", bytes(content))) == "###"


@pytest.mark.parametrize("name", ["a.m4a", "a.mka"])
def test_damaged_packets_are_silent_and_named(name):
    clean = read_audio(record(name, "aac", range(5)), RATE, 60)
    path = record(name, "aac", range(5), spoil=zeroed(*range(48, 95), 150))
    samples, message = despite_damage(path)
    assert pattern(samples) == "#.###"
    assert len(samples) == pytest.approx(len(clean), abs=RATE // 50)
    assert message == f"{name}: damaged at 1.0 s (48 faults in all)"
    with pytest.raises(UserError, match="damaged at"):
        read_audio(path, RATE, 60)


@pytest.mark.parametrize(("name", "codec"), [("a.ogg", "libopus"), ("a.flac", "flac")])
def test_a_lost_page_keeps_its_time(name, codec):
    content = record(name, codec, range(7)).read_bytes()
    middle = len(content) // 2
    samples, _ = despite_damage(joined(name, content[:middle], bytes(200), content[middle + 200 :]))
    assert len(samples) == pytest.approx(7 * RATE, abs=RATE // 20)


def floats(scale, quiet_start=0, tone=TONE):
    with av.open("a.wav", "w") as file:
        stream = file.add_stream("pcm_f32le", rate=RATE, layout="mono")
        samples = scale * np.concatenate([np.resize([0, 2**-15], quiet_start * RATE), tone])
        frame = av.AudioFrame.from_ndarray(samples.astype("f")[None], "flt", "mono")
        frame.sample_rate = RATE
        file.mux(stream.encode(frame))
    return read_audio(Path("a.wav"), RATE, 60)


@pytest.mark.parametrize("quiet_start", [0, 8])
@pytest.mark.parametrize("scale", [2**15, 2**23, 2**31])
def test_floats_at_integer_scale_are_the_clean_sound(scale, quiet_start):
    np.testing.assert_array_equal(floats(scale, quiet_start), floats(1, quiet_start))


def test_faint_integers_are_not_taken_for_hot_floats():
    faint = (50 * TONE).round()
    np.testing.assert_array_equal(floats(1, tone=faint), floats(2**-15, tone=faint))


def test_hot_floats_stay_as_they_are_and_no_scale_is_guessed():
    for hot in (6 * TONE, (16 * TONE).clip(-2, 2)):
        np.testing.assert_array_equal(floats(1, tone=hot), hot.astype("f"))
    with pytest.raises(UserError, match=r"a\.wav: its samples reach 100"):
        floats(500)


def test_training_data_keeps_time_and_names_damage(tmp_path):
    late = record("late.mkv", "aac", [3, 4], (0, 5))
    damaged = record("damaged.m4a", "aac", range(3), spoil=zeroed(48))
    mel = Mel()
    clips = Decoded([Sample(p.name, (p,)) for p in (late, damaged)], Spectrogram(mel), tmp_path)
    levels = clips.array(0)[mel.frame_rate // 2 :: mel.frame_rate, -1]
    assert list(levels > -60) == [False, False, False, True, True]
    assert clips.problems == ["damaged.m4a: damaged at 1.0 s"]


def test_standard_input_keeps_time_too():
    code = (
        "from perceptlab.media.audio import STANDARD_INPUT, read_audio;"
        "print(len(read_audio(STANDARD_INPUT, 8000, 60)))"
    )
    content = record("a.mkv", "aac", [2, 5], (0, 6)).read_bytes()
    count = subprocess.check_output([sys.executable, "-c", code], input=content, cwd=REPO)
    assert int(count) == pytest.approx(6 * RATE, abs=RATE // 10)
