"""The short version of `python -m tests.kills`."""

import random

import pytest

from tests.helpers import OFFLINE, serving
from tests.kills import AIMS, SlowFiles, Trial


@pytest.mark.parametrize(("recipe", "processes"), [("tagger/demo", 1), ("pix2pix/demo", 2)])
def test_a_killed_run_ends_as_one_that_never_stopped(recipe, processes, tmp_path):
    with serving(SlowFiles, directory=tmp_path) as server:
        kills = Trial(recipe, server, processes, OFFLINE).survive(AIMS, random.Random(recipe))
    assert len(kills) >= 2
