"""Seeded, stratified splits that depend on no library's random generator.

A local run pairs row for row with a shipped one, so these functions are frozen: the order of rows is a
fixed integer hash of their positions.
"""

import os
from collections.abc import Callable
from functools import partial

import numpy as np

from dpfair.data.people import People

FOLDS = 5
PARTS = 5
TEST_SHARE = 0.2
_TEST_SALT, _FOLD_SALT, _SAMPLE_SALT = 1, 2, 3


def shuffled(count: int, salt: int) -> np.ndarray:
    """Return a permutation of ``range(count)``: positions sorted by their hash."""
    return np.argsort(hashed(np.arange(1, count + 1, dtype=np.uint64) + np.uint64(salt << 40)), kind="stable")


def hashed(numbers: np.ndarray) -> np.ndarray:
    """Return the SplitMix64 hash of each unsigned 64-bit integer."""
    x = numbers * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(x ^ (x >> np.uint64(31)))


def sample(count: int, size: int) -> np.ndarray:
    """Return a fixed sample of ``size`` out of ``count`` positions, in ascending order."""
    return np.sort(shuffled(count, _SAMPLE_SALT)[:size])


def by_person(split: Callable[[np.ndarray], np.ndarray], labels: np.ndarray, people: People | None) -> np.ndarray:
    """Apply a split of labels to people, so that each one's rows stay together. A person with any yes counts as one."""
    if people is None:
        return split(labels)
    return np.asarray(split((np.bincount(people.of_row, labels) > 0).astype(labels.dtype))[people.of_row])


def held_out(labels: np.ndarray) -> np.ndarray:
    """Return a mask of the test rows: a fifth of each label."""
    order = shuffled(len(labels), _TEST_SALT)
    mask = np.zeros(len(labels), dtype=bool)
    for label in (0, 1):
        rows = order[labels[order] == label]
        mask[rows[: round(len(rows) * TEST_SHARE)]] = True
    return mask


def held_out_in_secret(count: int) -> np.ndarray:
    """Return a mask of test rows, chosen by a secret coin for each, so that one row's absence moves no other.

    Under ``held_out`` it would move thousands, and a guarantee about one training row would say nothing about
    being in the file.
    """
    while True:
        mask = np.frombuffer(os.urandom(4 * count), dtype=np.uint32) < TEST_SHARE * 2**32
        if 0 < mask.sum() < count:
            return mask


def folds(labels: np.ndarray, count: int = FOLDS) -> np.ndarray:
    """Return each row's fold. Labels are dealt out in turn, so fold sizes differ by at most one."""
    order = shuffled(len(labels), _FOLD_SALT)
    order = order[np.argsort(labels[order], kind="stable")]
    fold = np.empty(len(labels), dtype=np.int64)
    fold[order] = np.arange(len(labels)) % count
    return fold


def parts(labels: np.ndarray, is_test: np.ndarray, people: People | None = None) -> np.ndarray:
    """Return each row's part, for scoring every row. Part 0 is the test rows, so their runs need no retraining."""
    part, train = np.zeros(len(labels), dtype=np.int64), np.flatnonzero(~is_test)
    part[train] = 1 + by_person(partial(folds, count=PARTS - 1), labels[train], people and people.among(train))
    return part
