"""How deep a study's search goes."""

from dpfair.settings.option import Option

DEPTHS = {
    "reuse": "The stored winners; where there are none, quick.",
    "quick": "A seeded subset on one fold, its best two on all five. It can miss the best private network.",
    "screened": "Every configuration on one fold, the best tenth on all five.",
    "exhaustive": "Every configuration on all five folds, as in the study.",
}
"""From the shallowest to the deepest, each with what it tries."""

IMPROVED_DEPTHS = DEPTHS | {
    "quick": "The default and a few steps from it on one fold; the default and the best two on all five.",
    "screened": "The same as quick, since this search is short.",
    "exhaustive": "The default and a few steps from it, each on all five folds.",
}
"""What each tries under the improved preset."""

SEARCH_DEPTH = Option(
    "search",
    str,
    "reuse",
    "Search",
    " ".join(f"{depth}: {tries}" for depth, tries in DEPTHS.items()),
    choices={depth: depth for depth in DEPTHS},
    noun="The search depth",
    in_dashboard=False,
)


def is_deeper(depth: str, other: str) -> bool:
    return list(DEPTHS).index(depth) > list(DEPTHS).index(other)
