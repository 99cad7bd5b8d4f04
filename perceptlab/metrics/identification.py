"""Telling who a face is, and which faces are unlike the rest of their person's."""

import numpy as np

from perceptlab.metrics.verification import rows_by_person, unit


def across(
    embeddings: np.ndarray, people: np.ndarray, side: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The cosines of all photos on one `side` to all others: of the same person, and of others."""
    vectors = unit(embeddings)
    cosines, same = vectors[~side] @ vectors[side].T, people[~side, None] == people[side]
    return cosines[same], cosines[~same]


def svm_hits(
    features: np.ndarray, people: np.ndarray, most_people: int
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Train SVMs on each person's first 75% of photos, and try them on the rest.

    Returns:
        The positions of the photos tried, and for each variant whether it named them rightly. The
        first is scikit-learn's default on unit vectors; the others are the VGG-Face study's.
    """
    from sklearn.svm import SVC

    groups = [rows for rows in rows_by_person(people) if len(rows) > 1][:most_people]
    if len(groups) < 2:
        return np.array([], int), {}
    train = np.concatenate([rows[: len(rows) * 3 // 4] for rows in groups])
    test = np.concatenate([rows[len(rows) * 3 // 4 :] for rows in groups])
    peaks = features.max(1, keepdims=True)
    variants = {
        "svm_accuracy": (unit(features), "scale"),
        "svm_accuracy_gamma_auto": (features, "auto"),
        "svm_accuracy_gamma_15000": (features, 1 / 15000),
        "svm_accuracy_max_scaled": (features / np.where(peaks == 0, 1, peaks), "auto"),
    }
    return test, {
        name: SVC(gamma=gamma).fit(x[train], people[train]).predict(x[test]) == people[test]
        for name, (x, gamma) in variants.items()
    }


def likeness_to_own_person(features: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Each photo's median cosine to its person's other photos, or NaN if there are none.

    Features are centred first. The median keeps one stranger from casting doubt on the rest.
    """
    vectors, likeness = unit(features - features.mean(0)), np.full(len(features), np.nan)
    for rows in rows_by_person(people):
        if len(rows) > 1:
            cosines = vectors[rows] @ vectors[rows].T
            np.fill_diagonal(cosines, np.nan)
            likeness[rows] = np.nanmedian(cosines, axis=1)
    return likeness
