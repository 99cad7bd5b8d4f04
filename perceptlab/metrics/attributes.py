"""What a description says of a face, as yes or no for each attribute, and whether it is true."""

import re
from collections.abc import Sequence

import numpy as np

FEWEST_TRUE = 10
WORDS = {
    "woman": "woman women girl lady female she her",
    "glasses": "glasses eyeglasses sunglasses spectacles specs shades goggles bespectacled",
    "facial_hair": "beard bearded moustache mustache moustached mustached goatee stubble stubbled "
    "stubbly unshaven facial-hair",
    "headwear": "hat cap helmet beanie beret turban headscarf hijab headband bandana bandanna "
    "visor hood headdress fedora skullcap keffiyeh crown tiara",
    "smiling": "smile smiles smiling grin grins grinning laugh laughs laughing beams beaming "
    "smirk smirks smirking",
    "dark_hair": "dark black brown brunette",
    "blond_hair": "blond blonde fair golden sandy platinum",
    "grey_hair": "grey gray greying graying white silver silvery salt-and-pepper",
    "no_hair": "bald balding shaved-head shaven-head hairless",
}
COLOURS = ("dark_hair", "blond_hair", "grey_hair")
HAIR = "hair haired curls locks bob bangs fringe ponytail bun braids dreadlocks mane mop cut afro"
HAIR_BY_THEMSELVES = "blond blonde brunette greying graying"
# A colour belongs to the next of these or of `HAIR`, within the same phrase.
OTHER_THINGS = (
    "eyes eye eyed eyebrows brows lashes eyeliner eyeshadow makeup lipstick lips teeth skin "
    "skinned complexion face frames framed rimmed earrings sideburns shirt suit "
    f"{WORDS['glasses']} {WORDS['facial_hair']} {WORDS['headwear']}"
)
NEGATIONS = "no not without never neither nor lacks lacking"
NEGATION_ENDS = "and but with while yet as though in"
PHRASE_ENDS = "with in on is a an the his her"
NEGATION_REACH, COLOUR_REACH = 4, 5  # words

_ATTRIBUTE = {word: name for name, listed in WORDS.items() for word in listed.split()}
_COMPOUND = re.compile("|".join(w.replace("-", "[- ]") for w in _ATTRIBUTE if "-" in w))
_HAIR, _THINGS = set(HAIR.split()), set(OTHER_THINGS.split())


def attributes(text: str) -> list[bool]:
    """Whether the text has each attribute of `WORDS`."""
    text = re.sub("n['\u2019]t\\b", " not", text.lower())
    text = _COMPOUND.sub(lambda found: re.sub("[- ]", "_", found[0]), text)
    found = set()
    for sentence in re.split("[.;!?]", text):
        tokens = [token.replace("_", "-") for token in re.findall(r"\w+|,", sentence)]
        for i, word in enumerate(tokens):
            name = _ATTRIBUTE.get(word)
            if name and not _negated(tokens, i) and (name not in COLOURS or _of_hair(tokens, i)):
                found.add(name)
    return [name in found for name in WORDS]


def true_attributes(references: Sequence[Sequence[str]]) -> np.ndarray:
    """Whether any of each image's references has each attribute, as bool [images, attributes]."""
    return np.array([np.any([attributes(text) for text in texts], 0) for texts in references])


def attribute_f1(
    said: np.ndarray, truth: np.ndarray, weights: np.ndarray | None = None
) -> dict[str, float]:
    """The F1 of each attribute with enough true cases, counting each image `weights` times.

    It runs for every bootstrap sample. torchmetrics' takes no weights, and three times as long.
    """
    weights = np.ones(len(said)) if weights is None else weights
    hits, claims = weights @ (said & truth), weights @ said + weights @ truth
    enough = truth.sum(0) >= FEWEST_TRUE
    return {k: float(2 * hits[i] / max(1, claims[i])) for i, k in enumerate(WORDS) if enough[i]}


def _negated(tokens: list[str], at: int) -> bool:
    for word in reversed(tokens[max(0, at - NEGATION_REACH) : at]):
        if word == "," or word in NEGATION_ENDS.split():
            return False
        if word in NEGATIONS.split():
            return True
    return False


def _of_hair(tokens: list[str], at: int) -> bool:
    following = tokens[at + 1 : at + 1 + COLOUR_REACH]
    if tokens[at] == "dark" and following and _ATTRIBUTE.get(following[0]) in COLOURS[1:]:
        return False  # dark blond
    for word in following:
        if word in _HAIR or word in _THINGS:
            return word in _HAIR
        if word in PHRASE_ENDS.split():
            break
    said_before = "hair is" in " ".join(tokens[max(0, at - COLOUR_REACH) : at])
    return said_before or tokens[at] in HAIR_BY_THEMSELVES.split()
