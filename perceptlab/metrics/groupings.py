"""How far two groupings of the same items agree."""

import numpy as np


def agreement(first: np.ndarray, second: np.ndarray) -> dict[str, float]:
    """Compare two groupings, each given as one cluster number per item.

    Returns:
        `jaccard_image_*`: over items, the Jaccard similarity of the two clusters it is in.
        `jaccard_cluster_*`: over clusters of the first, that with its best match in the second.
        `pairs_kept`: the share of pairs together in the first that are so in the second. NaN if
        there are no such pairs.
    """
    rows, columns = (np.unique(labels, return_inverse=True)[1] for labels in (first, second))
    shared = np.zeros((rows.max() + 1, columns.max() + 1))
    np.add.at(shared, (rows, columns), 1)
    sizes = shared.sum(1, keepdims=True)
    jaccard = shared / (sizes + shared.sum(0) - shared)
    per_image, per_cluster = jaccard[rows, columns], jaccard.max(1)
    pairs = (sizes * (sizes - 1)).sum()
    return {
        "jaccard_image_mean": float(per_image.mean()),
        "jaccard_image_median": float(np.median(per_image)),
        "jaccard_cluster_mean": float(per_cluster.mean()),
        "jaccard_cluster_median": float(np.median(per_cluster)),
        "pairs_kept": float((shared * (shared - 1)).sum() / pairs) if pairs else np.nan,
    }
