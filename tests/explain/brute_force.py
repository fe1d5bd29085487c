"""Shapley values from their definition, by trying every set of columns."""

import itertools
import math

import numpy as np


def shapley(worth, n_players):
    """(players + 1, width): each player's value, and last the worth of no player."""
    players = range(n_players)
    sets = [
        frozenset(it) for n in range(n_players + 1) for it in itertools.combinations(players, n)
    ]
    worths = {known: np.atleast_1d(worth(known)) for known in sets}
    values = [
        sum(
            (worths[known | {player}] - worths[known]) / math.comb(n_players - 1, len(known))
            for known in sets
            if player not in known
        )
        / n_players
        for player in players
    ]
    return np.array([*values, worths[frozenset()]])


def goes_left(tree, node, value):
    if node["category_set"] < 0:
        return node["missing_left"] if np.isnan(value) else value <= node["threshold"]
    levels = np.flatnonzero(
        np.unpackbits(tree.category_sets[node["category_set"]], None, None, "little")
    )
    return (value in levels) != node["missing_left"]


def expectation(tree, row, known, at=0):
    """The tree's answer if splits on columns that are not `known` are averaged over."""
    node = tree.nodes[at]
    if node["column"] < 0:
        return tree.leaf_values[node["child"]]
    children = [node["child"], node["child"] + 1]
    if node["column"] in known:
        left = goes_left(tree, node, row[node["column"]])
        return expectation(tree, row, known, children[not left])
    answers = [expectation(tree, row, known, child) for child in children]
    return np.average(answers, axis=0, weights=tree.nodes["weight"][children])
