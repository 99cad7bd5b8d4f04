"""Beam search, and the scores of captions."""

import itertools
import math
import re
import unicodedata

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu import BLEU
from torchmetrics.functional.classification import multilabel_f1_score

from lit_modules.captioner.beam_search import beam_search
from lit_modules.captioner.concepts import SCALE, Concepts
from lit_modules.captioner.decoder import Decoder, Sight
from perceptlab.media.sentences import END, Vocabulary, common_words, tokens
from perceptlab.media.sheets import sheet
from perceptlab.metrics.attributes import WORDS, attribute_f1, attributes
from perceptlab.metrics.captions import CiderD, corpus_score, rouge_l, words

sentences = st.lists(st.sampled_from("abcde"), min_size=4, max_size=9)


def tiny_model(seed, images):
    torch.manual_seed(seed)
    decoder = Decoder(5, 3, (2, 3), 8, 0).eval().requires_grad_(False)
    decoder.say.weight *= 8
    return decoder, decoder.look(torch.randn(images, 3), torch.randn(images, 2, 3))


def searched(decoder, sight, *settings):
    return beam_search(lambda *step: decoder.step(sight, *step), decoder.start(sight), *settings)


@given(st.integers(0, 999), st.sampled_from([0, 1, 2]), st.sampled_from([0.0, 0.7, 1.5]))
def test_a_wide_beam_finds_what_exhaustive_search_does(seed, block, penalty):
    decoder, sight = tiny_model(seed, images=1)

    def repeats(said):
        runs = [said[i : i + block] for i in range(len(said) - block + 1)]
        return block and len(set(runs)) < len(runs)

    every = [
        s for n in range(1, 5) for s in itertools.product((2, 3, 4), repeat=n) if not repeats(s)
    ]
    filled = torch.tensor([[*said, *[END] * (5 - len(said))] for said in every])
    surprise, lengths = decoder.surprise(sight, filled[None])
    best = filled[(surprise / lengths**penalty).argmin(), :4]
    assert searched(decoder, sight, 4, 81, block, [penalty])[0, 0].tolist() == best.tolist()


def test_a_batch_gives_what_each_image_does_alone():
    decoder, sight = tiny_model(0, images=12)
    alone = [
        searched(decoder, Sight(*(x[[i]] for x in sight)), 8, 3, 2, [0.5, 1]) for i in range(12)
    ]
    assert searched(decoder, sight, 8, 3, 2, [0.5, 1]).equal(torch.cat(alone))


def test_left_out_concepts_are_those_of_a_fit_without_the_image():
    torch.manual_seed(0)
    features, truth, concepts = torch.randn(30, 2, 4), torch.rand(30, 3), Concepts(2, [4], 3)
    added = concepts.fit(features, truth, ridge=1.0)
    x, y = concepts._components(features).flatten(1), SCALE * (truth - truth.mean(0))
    gram = x[1:].T @ x[1:] + torch.eye(8) * x.square().sum() / 30
    without = x[0] @ torch.linalg.solve(gram, x[1:].T @ y[1:])
    torch.testing.assert_close(concepts(features)[0][0] + added[0], without, atol=1e-4, rtol=0)


def test_sentences_come_back_cased_and_punctuated():
    text = "An Asian man, clean-shaven. He isn't smiling."
    vocabulary = Vocabulary(common_words([text], 1))
    assert vocabulary.decode([*vocabulary.encode(text.upper()), END, END]) == text
    assert vocabulary.decode(vocabulary.encode(", zebra man ,")) == "Man."


@given(st.text("aZé9²_'\u2019-,.!? \n\u2014❤\ufe0f", max_size=30))
def test_english_is_cut_at_all_but_letters_and_digits(text):
    plain = text.replace("\u2019", "'")
    assert tokens(text) == re.findall(r"[^\W_]+(?:['-][^\W_]+)*|[,.]", plain.rstrip(". "))
    assert words(text) == re.findall(r"[^\W_]+(?:'[^\W_]+)*", plain.lower())


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("एक महिला मुस्कुरा रही है", 5),
        ("वह खुश है। बाल काले हैं।", 6),
        ("رَجُلٌ يَبْتَسِمُ، وَيَنْظُرُ.", 3),
        ("زن می\u200cخندد.", 2),
        ("وہ خوش ہے\u06d4", 3),
        ("אִישׁ ג\u05f3ינג\u05f3י.", 2),  # noqa: RUF001
        ("මිනිසා ශ්\u200dරී.", 2),
        ("Người đàn ông cười.", 4),
        ("კაცი იღიმის.", 2),
        ("남자가 웃고 있다.", 3),
        ("男人穿T恤\uff0c在微笑。他很高。", 11),
        ("女性が、コーヒーを飲む。", 10),
        ("ผู้ชายใส่แว่น", 6),
    ],
)
def test_other_scripts_come_back_whole(text, count):
    vocabulary, decomposed = Vocabulary(common_words([text], 1)), unicodedata.normalize("NFD", text)
    assert vocabulary.decode(vocabulary.encode(decomposed)) == unicodedata.normalize("NFC", text)
    assert len(words(text)) == count and words(decomposed) == words(text)


@pytest.mark.parametrize(
    ("near", "right", "wrong"),
    [("男人在微笑着", "男人在微笑", "女孩戴眼镜"), ("काले बाल हैं", "काले बाल", "किले बिल")],
)
def test_other_scripts_are_scored_by_their_words(near, right, wrong):
    cider = CiderD([[words(right)], [words(wrong)]])
    assert cider(0, [words(near)])[0] > 1 and cider(1, [words(near)]) == [0]


def test_a_vocabulary_of_whole_phrases_decodes():
    assert Vocabulary(["一个男人", "在微笑"]).decode([2, 3]) == "一个男人在微笑"


def test_a_heading_is_drawn_in_its_own_letters_or_as_a_number():
    def drawn(heading):
        return sheet(torch.zeros(1, 1, 8, 40, 3, dtype=torch.uint8), [heading]).tobytes()

    assert len({drawn("дом"), drawn("лес"), drawn("1")}) == 3
    assert drawn("\U0003fffd") == drawn("1")


def test_cider_d_and_rouge_l_by_hand():
    cider = CiderD([[["a", "b"]], [["a", "c"]]])
    assert cider(0, [["a", "b"], ["a", "c"]]) == pytest.approx([5, 0])  # "a" is in every image
    assert cider(0, [["b"]]) == pytest.approx([2.5 * math.exp(-1 / 72)])
    assert rouge_l("axc", ["abcd"]) == pytest.approx(2.44 * (2 / 3) * 0.5 / (0.5 + 1.44 * 2 / 3))
    assert words("It\u2019s clean-shaven, OK.") == ["it's", "clean", "shaven", "ok"]


@given(st.lists(st.tuples(sentences, st.lists(sentences, min_size=1, max_size=3)), min_size=2))
def test_any_number_of_references_counts_as_if_one_were_repeated(images):
    captions, references = zip(*images, strict=True)
    bleu, repeated = BLEU(tokenize="none"), [(texts * 3)[:3] for texts in references]
    assert corpus_score(bleu, captions, references) == corpus_score(bleu, captions, repeated)
    assert corpus_score(bleu, [texts[-1] for texts in references], references) == pytest.approx(100)
    assert 0 <= CiderD(references)(0, captions[:1])[0] <= 10 + 1e-9
    assert rouge_l(references[0][0], references[0]) == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A woman with long dark brown hair smiles.", "woman smiling dark_hair"),
        ("A man in a black cap and dark glasses, not smiling.", "glasses headwear"),
        ("He isn't wearing glasses and has a grey beard.", "facial_hair"),
        ("A balding, white-haired man without a moustache.", "grey_hair no_hair"),
        ("Dark blond curls, fair skin and no facial hair.", "blond_hair"),
    ],
)
def test_attributes(text, expected):
    assert list(itertools.compress(WORDS, attributes(text))) == expected.split()


@given(st.integers(0, 999))
def test_attribute_f1_is_that_of_torchmetrics_on_repeated_images(seed):
    rng = np.random.default_rng(seed)
    (said, truth), weights = rng.random((2, 80, len(WORDS))) < 0.5, rng.integers(3, size=80)
    repeated = (torch.tensor(x.repeat(weights, axis=0)) for x in (said, truth))
    expected = multilabel_f1_score(*repeated, len(WORDS), average=None).tolist()
    assert list(attribute_f1(said, truth, weights).values()) == pytest.approx(expected)


def test_rare_attributes_are_left_out():
    truth = np.zeros((30, len(WORDS)), bool)
    truth[:10, 0] = truth[:9, 1] = True
    assert attribute_f1(np.roll(truth, 5, axis=0), truth) == {"woman": 0.5}
