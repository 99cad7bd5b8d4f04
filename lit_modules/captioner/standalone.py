"""**Describing** each face, with the settings in `search`:

1. `model.onnx` takes the crop as uint8 [batch, height, width, RGB], and gives its gist and regions.
   From those, the last word and a state, `decoder.onnx` gives the next word's logits and the next
   state. Begin with word 0 and a state of zeros.
2. At each step, keep the `beams` sentences with the highest sums of log-softmax. Never add word 0
   (the end) or word 1 (unknown), nor one that repeats a run of `block` words, unless that is 0.
3. Any kept sentence of 1 to `length` words may end. It then scores its sum, with that of word 0,
   divided by (words + 1) to the power of `penalty`. The best score wins.
4. Look the words up in `labels.json`. Of several punctuation marks in a row keep the last, and drop
   one at the start, and a comma or dot at the end. Join the words with spaces, except where
   `spelling` says not to. Add a dot, unless a word is in its `no_dot`. Capitalise each sentence.
"""

import re
from pathlib import Path
from typing import Any

import numpy as np

from perceptlab.export.standalone.faces import everyone
from perceptlab.export.standalone.pictures import read_picture
from perceptlab.export.standalone.running import main, network, stored


def beam_search(
    pixels: np.ndarray, beams: int, block: int, penalty: float, length: int
) -> list[int]:
    gist, regions = network("model").run(None, {"faces": pixels[None]})
    state, scores = np.zeros((1, 2 * gist.shape[1]), np.float32), np.zeros(1, np.float32)
    sentences, ended = [[0]], []
    for said in range(length + 1):
        sight = {"gist": gist.repeat(len(state), 0), "regions": regions.repeat(len(state), 0)}
        last = np.array([words[-1] for words in sentences], np.int64)
        logits, state = network("decoder").run(None, {**sight, "word": last, "state": state})
        totals = scores[:, None] + logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        for words, total in zip(sentences, totals, strict=True):
            if said:
                ended.append((total[0] / (said + 1) ** penalty, words[1:]))
            runs = zip(*(words[1 + i :] for i in range(block)), strict=False)
            begun = tuple(words[len(words) - block + 1 :])
            total[[0, 1, *(run[-1] for run in runs if run[:-1] == begun)]] = -np.inf
        beam, word = np.divmod(np.argsort(-totals, axis=None)[:beams], totals.shape[1])
        sentences = [[*sentences[b], w] for b, w in zip(beam, word, strict=True)]
        state, scores = state[beam], totals[beam, word]
    return max(ended, key=lambda each: each[0])[1]


def spell(words: list[str], rules: dict[str, list[str]]) -> str:
    marks, text, last = rules["punctuation"], "", ""
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word in marks and (following in marks or not text):
            continue
        if not following and word in rules["never_last"]:
            break
        joined = word in marks + rules["no_space_before"] or last in rules["no_space_after"]
        text, last = text + ("" if joined or not text else " ") + word, word
    text += "" if any(word in text for word in rules["no_dot"]) else "."
    return re.sub(r"(^|[.\u0589] )\w", lambda start: start[0].title(), text)


def predict(file: Path) -> dict[str, Any]:
    about, faces = stored("preprocessing"), []
    for box, pixels in everyone(read_picture(file)):
        words = [stored("labels")[word] for word in beam_search(pixels, **about["search"])]
        faces.append({"box": box, "caption": spell(words, about["spelling"])})
    return {"faces": faces}


if __name__ == "__main__":
    main(predict)
