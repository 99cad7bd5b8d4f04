"""Between sentences, in any script, and the numbers of their words."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import regex

END, UNKNOWN = 0, 1  # END also starts a sentence, and fills it up
# Latin, East Asian, Arabic, Armenian, Ethiopic and Burmese; then Indic, Khmer and Tibetan stops.
COMMAS = ",\u3001\uff0c\uff64\u060c\u055d\u1363\u104a"
STOPS = ".\u3002\uff0e\uff61\u06d4\u0589\u1362\u104b\u0964\u0965\u17d4\u0f0d"
PUNCTUATION = COMMAS + STOPS

# Chinese, Japanese, Tibetan, and Thai with its neighbours put no spaces between words.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{lb=CJ}\p{Yi}\p{Tibetan}\p{lb=SA}\uff9e\uff9f]"
# What belongs to the letter before it: accents and vowel signs but no emoji selector, the two
# zero-width joiners, Hebrew's geresh and gershayim, and Tibetan's syllable dot.
MARK = r"[\p{Mn}\p{Mc}\u200c\u200d\u05f3\u05f4\u0f0b--\ufe0e\ufe0f]"
LETTER = rf"[\p{{L}}\p{{N}}--{UNSPACED}]"
WORD = rf"{LETTER}+(?:{MARK}+{LETTER}*)*"
# A character takes along the vowels that Thai and Lao write before and after it.
CHARACTER = (
    rf"\p{{Logical_Order_Exception}}?[\p{{L}}\p{{N}}&&{UNSPACED}]"
    rf"[{MARK}\u0e30\u0e32\u0e33\u0eb0\u0eb2\u0eb3]*"
)
TOKEN = regex.compile(rf"(?V1){WORD}(?:['\-\u05be]{WORD})*|{CHARACTER}|[{PUNCTUATION}]")
NO_SPACE = regex.compile(
    rf"(?V1) ((?<=[{UNSPACED}\u3001\u3002\uff0c\uff0e]{MARK}* )|(?={UNSPACED}))"
)
# Scripts in which a sentence does not end with a dot.
NO_DOT = regex.compile(
    rf"(?V1)[{UNSPACED}\p{{Deva}}\p{{Beng}}\p{{Guru}}\p{{Orya}}\p{{Armn}}\p{{Ethi}}{STOPS[1:]}]"
)


class Vocabulary:
    """Words as they are spelt in the middle of a sentence, numbered from 2."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = ["", "", *words]
        self._numbers = {word.lower(): number for number, word in enumerate(words, 2)}

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, text: str) -> list[int]:
        """A text's numbers, without its last dot."""
        return [self._numbers.get(token.lower(), UNKNOWN) for token in tokens(text)]

    def decode(self, numbers: Iterable[int]) -> str:
        """The cased and punctuated text."""
        text = " ".join(self.words[number] for number in numbers if number > UNKNOWN)
        text = re.sub(f"(?: ([{PUNCTUATION}]))+", r"\1", text)
        text = NO_SPACE.sub("", text.lstrip(f"{PUNCTUATION} ").rstrip(f"{COMMAS}. "))
        text += "" if NO_DOT.search(text) else "."
        return re.sub(r"(^|[.\u0589] )\w", lambda start: start[0].title(), text)

    def spelling(self) -> dict[str, list[str]]:
        """What `decode` does with these words, for a program that knows nothing of scripts."""
        return {
            "punctuation": [*PUNCTUATION],
            "never_last": [*COMMAS, "."],
            "no_space_before": [word for word in self.words if NO_SPACE.search(f"a {word}")],
            "no_space_after": [word for word in self.words if NO_SPACE.search(f"{word} a")],
            "no_dot": [word for word in self.words if NO_DOT.search(word)],
        }


def tokens(text: str) -> list[str]:
    """A text's words, or characters where its script has no spaces, and its commas and full stops.

    A last dot is left out. Other scripts' full stops stay, so a model learns which one to write.
    """
    return TOKEN.findall(unicodedata.normalize("NFC", text).replace("\u2019", "'").rstrip(". "))


def common_words(texts: Iterable[str], fewest: int) -> list[str]:
    """The words that are used at least `fewest` times, the commonest first."""
    counts: Counter[str] = Counter()
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for text in texts:
        found = tokens(text)
        for before, word in zip([".", *found], found, strict=False):
            counts[word.lower()] += 1
            if before not in STOPS:
                spellings[word.lower()][word] += 1
    ranked = sorted(counts, key=lambda word: (-counts[word], word))
    return [
        max(spellings[word], key=spellings[word].__getitem__, default=word)
        for word in ranked
        if counts[word] >= fewest
    ]
