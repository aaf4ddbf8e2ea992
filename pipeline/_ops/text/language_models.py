"""Turns packed rows into the inputs of a language model."""

from typing import Any

import numpy as np

#: The label that torch's and transformers' losses leave out.
_IGNORED = -100


def causal_lm_inputs(packed: dict[str, Any]) -> dict[str, Any]:
    """What `pack` gave, as the arguments of a causal language model from transformers.

    It takes a batch or one row, packed from arrays, or from dicts of "input_ids" and perhaps
    "labels". It gives int64 "input_ids", "position_ids" and "labels". No token attends to another
    example or is predicted from one, and padding has no loss. For a batch it adds "use_cache" as
    False, without which a model overlooks the packing.

    >>> rows = Dataset.from_tensor_slices({"input_ids": [[5, 6, 7], [8, 9]]}).pack(6).batch(1)
    >>> rows.map(pipeline.causal_lm_inputs).get_single_element()["labels"]
    array([[-100,    6,    7, -100,    9, -100]])
    """
    key, prefix = ("input_ids", "input_ids_") if "input_ids" in packed else ("tokens", "")
    if key not in packed or f"{prefix}positions" not in packed:
        raise ValueError(
            f"causal_lm_inputs takes what pack made of arrays, or of dicts with 'input_ids'; got "
            f"the keys {list(packed)}"
        )
    ids, positions = packed[key].astype(np.int64), packed[f"{prefix}positions"].astype(np.int64)
    if "labels" in packed and (packed["labels_positions"] != positions).any():
        raise ValueError("each example needs as many labels as input_ids")
    labels = packed["labels"].astype(np.int64) if "labels" in packed else ids
    # Padding has position 0, as each example's first token does.
    labels = np.where(positions == 0, _IGNORED, labels)
    inputs = {"input_ids": ids, "position_ids": positions, "labels": labels}
    return inputs | {"use_cache": False} if ids.ndim > 1 else inputs
