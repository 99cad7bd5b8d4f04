"""Our torchmetrics classes, alone, in a collection, and in a plain Trainer on two processes."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from lightning import LightningModule, Trainer
from sklearn.metrics import label_ranking_average_precision_score, roc_auc_score
from torchmetrics import MetricCollection

from perceptlab.metrics.captions import CiderD, CiderDScore, words
from perceptlab.metrics.distributions import frechet_distance
from perceptlab.metrics.tagging import Lwlrap
from perceptlab.metrics.verification import Comparisons, FvcProtocol, unit
from tests.processes import FORKS, unused_port

COUNT, RNG = 11, np.random.default_rng(0)
SCORES = torch.tensor(RNG.normal(size=(COUNT, 5))).float()
TRUTH, PEOPLE = torch.tensor(RNG.random((COUNT, 5)) < 0.4), torch.arange(COUNT) % 4
TEXTS = [" ".join(RNG.choice(["a", "Man,", "hat\n", "笑", "é"], 6)) for _ in range(3 * COUNT)]
CAPTIONS, REFERENCES = TEXTS[:COUNT], [TEXTS[COUNT + i :: COUNT][: 1 + i % 2] for i in range(COUNT)]
SHARES = {
    "uneven": [[[9, 2, 4], [0, 6], [8, 10, 1]], [[3, 5, 7]]],
    "padded": [[[0, 2, 4], [6, 8, 10]], [[1, 3, 5], [7, 9, 0]]],
    "first_empty": [[], [list(range(COUNT))]],
    "second_empty": [[list(range(COUNT))], [[]]],
}


def expected():
    curve = Comparisons.of(unit(SCORES.numpy()), PEOPLE.numpy()).curve
    same = [1] * len(curve.genuine) + [0] * len(curve.impostor)
    cider = CiderD([list(map(words, texts)) for texts in REFERENCES])
    truth = TRUTH.numpy()
    return {
        "lwlrap": label_ranking_average_precision_score(truth, SCORES, sample_weight=truth.sum(1)),
        "cider_d": np.mean([cider(i, [words(text)]) for i, text in enumerate(CAPTIONS)]),
        "eer": curve.equal_error()[0],
        "auc": roc_auc_score(same, np.concatenate([curve.genuine, curve.impostor])),
    }


class Scored(LightningModule):
    def __init__(self, shares=None):
        super().__init__()
        self.shares, self.lwlrap, self.cider = shares, Lwlrap(), CiderDScore()
        self.fvc = MetricCollection({name: FvcProtocol(name) for name in ("eer", "auc")})

    def add(self, rows, with_ids=True):
        ids = rows if with_ids else None
        self.lwlrap(SCORES[rows], TRUTH[rows], ids)
        self.cider([CAPTIONS[i] for i in rows], [REFERENCES[i] for i in rows], ids)
        self.fvc.update(SCORES[rows], PEOPLE[rows], ids=ids)

    def results(self):
        found = {"lwlrap": self.lwlrap.compute(), "cider_d": self.cider.compute()}
        return {name: float(value) for name, value in (found | self.fvc.compute()).items()}

    def validation_step(self, batch):
        for rows in self.shares[self.global_rank]:
            self.add(rows)

    def on_validation_epoch_end(self):
        self.log("lwlrap", self.lwlrap)
        self.log("cider_d", self.cider)
        self.log_dict(self.fvc)


@given(st.lists(st.lists(st.integers(0, COUNT - 1)), max_size=3), st.permutations(range(COUNT)))
def test_samples_with_ids_count_once_in_any_batches(repeated, order):
    module = Scored()
    for rows in (order[:4], *repeated, order[4:]):
        module.add(rows)
    assert module.results() == pytest.approx(expected())


@pytest.mark.filterwarnings("ignore:The ``compute`` method")
def test_without_ids_and_after_a_reset():
    module = Scored()
    module.add([3, 3, 7])
    for metric in module.children():
        metric.reset()
    assert np.isnan(list(module.results().values())).all()
    for rows in np.array_split(range(COUNT), 3):
        module.add(rows.tolist(), with_ids=False)
    assert module.results() == pytest.approx(expected())
    assert not module.state_dict()


def validate_as(rank, port, folder):
    ranks = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": 2, "LOCAL_WORLD_SIZE": 2}
    place = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "GROUP_RANK": 0}
    os.environ.update({k: str(v) for k, v in {**ranks, **place, "TORCHELASTIC_RUN_ID": 1}.items()})
    trainer = Trainer(accelerator="cpu", devices=2, strategy="ddp", logger=False)
    module, found = Scored(), {}  # one module, so each validation must have reset its metrics
    for name, module.shares in SHARES.items():
        found[name] = trainer.validate(module, [0], verbose=False)[0]
    if rank == 0:  # as a scorer does: a sync would find no partner
        found["fid"] = frechet_distance(SCORES, SCORES + 1)
    (folder / f"{rank}.json").write_text(json.dumps(found))


def test_two_processes_log_what_one_does(tmp_path):
    port = unused_port()
    ranks = [FORKS.Process(target=validate_as, args=(i, port, tmp_path)) for i in (0, 1)]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join(120)
        process.kill()
    first, second = (json.loads(Path(f"{rank}.json").read_text()) for rank in (0, 1))
    assert first.pop("fid") == pytest.approx(5, abs=1e-4)
    assert first == second == {name: pytest.approx(expected()) for name in SHARES}


@pytest.mark.parametrize(
    ("metric", "batch", "message"),
    [
        (Lwlrap, (SCORES, TRUTH[:, :2]), "clips, labels"),
        (Lwlrap, (SCORES, TRUTH / 2), "0 or 1"),
        (Lwlrap, (SCORES, TRUTH, [0, 1]), "2 ids for 11 samples"),
        (CiderDScore, (["a"], [[]]), "references for each"),
        (FvcProtocol, (SCORES, TRUTH), "people"),
    ],
)
def test_a_bad_batch_is_refused(metric, batch, message):
    with pytest.raises(ValueError, match=message):
        metric().update(*batch)


def test_ids_for_only_some_batches_are_refused():
    module = Scored()
    module.add([0, 1])
    module.add([2], with_ids=False)
    with pytest.raises(ValueError, match="every batch"):
        module.results()
