"""The add-on for neural networks: learned rankers, the POSO study, and the worlds that it needs."""

from feedsim.api import ADDED_MECHANISMS, COMMANDS, EXTRAS, KINDS, RESULTS, Kind

TASKS = ("click", "finish", "like")
"""What a multi-task network predicts, in the order of the task axis of every array."""

_WORDS = {
    "id": "its ID",
    "content": "its content",
    "sum": "its ID and content",
    "flag": "whether the user is new",
    "impressions": "the user's impressions so far",
    "item_age": "the item's age",
}
_MULTITASK = "by a network that predicts clicks, finishes and likes"


def _ranker(path: str, phrase: str) -> Kind:
    return Kind(f"{__name__}.rankers.{path}", phrase, _WORDS, extra="neural")


EXTRAS["neural"] = "jax", "jaxlib", "equinox", "optax"
KINDS["ranker"] |= {
    "two_tower": _ranker(
        "two_tower:TwoTower", "by a two-tower network that knows an item by {item_tower}"
    ),
    "neural_bandit": _ranker(
        "two_tower:NeuralBandit", "by a network, with a random draw for its doubt about each item"
    ),
    "multitask": _ranker("multitask:Multitask", _MULTITASK),
    "poso": _ranker("multitask:Poso", _MULTITASK + ", with POSO's gates on {gate}"),
}
ADDED_MECHANISMS["newcomer_likes"] = f"{__name__}.mechanisms:NewcomerLikes"
ADDED_MECHANISMS["young_item_likes"] = f"{__name__}.mechanisms:YoungItemLikes"
COMMANDS.append(f"{__name__}.poso.command:poso")
RESULTS["poso_study"] = f"{__name__}.poso.result:PosoResults"
