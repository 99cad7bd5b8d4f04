"""Pictures in rows and columns."""

import numpy as np
import pytest
import torch

from perceptlab.media.sheets import HEADING, sheet, thumbnails


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (1, 3), (2, 1), (3, 2)])
def test_each_cell_has_its_place_and_a_white_frame(rows, columns):
    cells = np.random.default_rng(0).integers(255, size=(rows, columns, 4, 6, 3), dtype=np.uint8)
    framed = np.pad(cells, [(0, 0), (0, 0), (1, 1), (1, 1), (0, 0)], constant_values=255)
    expected = np.vstack([np.hstack(row) for row in framed])
    np.testing.assert_array_equal(sheet(torch.tensor(cells)), expected)
    headed = np.asarray(sheet(torch.tensor(cells), ["a"] * columns))
    np.testing.assert_array_equal(headed[HEADING:], expected)


def test_thumbnails_keep_their_order_and_average_fine_detail():
    pixels = torch.arange(6, dtype=torch.uint8).view(2, 3, 1, 1, 1).repeat(1, 1, 32, 32, 3)
    pixels[:, :, ::2] += 100
    assert thumbnails(pixels, 8)[:, :, 4, 4, 0].tolist() == [[50, 51, 52], [53, 54, 55]]
