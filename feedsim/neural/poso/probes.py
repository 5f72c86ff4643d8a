"""Looks into the log and into trained networks: the numbers behind the study's pictures."""

from dataclasses import replace
from typing import Any

import jax.numpy as jnp
import numpy as np

from feedsim.api.simulation import VETERAN, Floats, Scenario
from feedsim.neural.poso.log import TrainingLog
from feedsim.neural.rankers.multitask_network import MultitaskModel
from feedsim.neural.rankers.poso import C
from feedsim.neural.rankers.rows import CTR_COLUMN, Rows

_PROBED_REQUESTS = 512
_SECONDS_PER_DAY = 86_400


def behaviour(log: TrainingLog, world: Scenario) -> dict[str, dict[str, float | None]]:
    """How each group of users behaves. A visit belongs to the group that its user began it in."""
    log = log[np.lexsort((log.time_days, log.user))]
    pause = 1.001 * world.sessions.gap_seconds / _SECONDS_PER_DAY if world.sessions else 0
    begins = (np.diff(log.user, prepend=-1) != 0) | (np.diff(log.time_days, prepend=0) > pause)
    began_new = log.is_new[begins][begins.cumsum() - 1]
    shown = log.examples.attention > 0
    click, finish, like = np.moveaxis(log.examples.happened, -1, 0)
    ratios = {
        "items_per_visit": (shown, begins),
        "watch_seconds_per_visit": (log.watch_seconds, begins),
        "item_seconds": (log.length_seconds * shown, shown),
        "ctr": (click, shown),
        "finish_rate": (finish, click),
        "like_rate": (like, click),
    }
    return {
        name: {
            group: float(part[rows].sum() / whole[rows].sum()) if whole[rows].any() else None
            for group, rows in (("new", began_new), ("regular", ~began_new))
        }
        for name, (part, whole) in ratios.items()
    }


def submergence(
    model: MultitaskModel, test: TrainingLog, new_share: float, world: Scenario
) -> dict[str, dict[str, float]]:
    """The mean change in the last hidden layer when a feature is masked, ÷ its mean activation.

    It is given for new users' rows, and for all rows, with new users' at their usual share.
    """
    activation, change = {}, {}
    for group in "new", "regular":
        inputs: Rows = test.of(group).examples.inputs
        rows = inputs[:: -(-len(inputs) // _PROBED_REQUESTS)]
        hidden = model.last_hidden(rows)
        activation[group] = float(np.abs(hidden).mean())
        change[group] = {
            feature: float(np.abs(model.last_hidden(masked) - hidden).mean())
            for feature, masked in _maskings(rows, world).items()
        }

    def mixed(feature: str, share: float) -> float:
        moved = share * change["new"][feature] + (1 - share) * change["regular"][feature]
        return moved / max(share * activation["new"] + (1 - share) * activation["regular"], 1e-30)

    return {f: {"all": mixed(f, new_share), "new": mixed(f, 1)} for f in change["new"]}


def _maskings(rows: Rows, world: Scenario) -> dict[str, Rows]:
    """Newness is masked wherever it is read, in the gates too. A number is set to its mean."""
    masked = {"newness": replace(rows, impressions=np.full_like(rows.impressions, VETERAN))}
    if world.profiles:
        masked["region"] = replace(rows, user=rows.user.copy())
        masked["region"].user[:, : world.profiles.regions] = 0
    masked["item_ctr"] = replace(rows, item=rows.item.copy())
    masked["item_ctr"].item[..., CTR_COLUMN] = rows.item[..., CTR_COLUMN].mean()
    return masked


def gate_values(model: MultitaskModel) -> dict[str, Any]:
    """C · g(z) of each gate's every output, in the buckets that begin at `from`."""
    network = model.weights.network
    starts: Floats = np.append(0.0, np.asarray(network.gate_edges))
    codes = network.code(jnp.asarray(starts))
    first, second = network.mlp.gates or (None, None)
    gates = {
        "mlp_layer_1": first,
        "mlp_layer_2": second,
        "mha_key": network.attention.key_gate,
        "mha_value": network.attention.value_gate,
        "mmoe": network.mmoe.gate,
    }
    values = {name: C * np.asarray(gate(codes), float) for name, gate in gates.items() if gate}
    return {"from": starts.tolist(), "values": {n: v.round(4).tolist() for n, v in values.items()}}
