"""PyG's HGTConv with a layer's weights: the oracle of the tests and the peer of the benchmark."""

import numpy as np
import torch
from torch_geometric.nn import HGTConv


def edge_types(schema):
    return [(c.source, f"c{number}", c.target) for number, c in enumerate(schema.channels)]


def edge_indices(graph, device="cpu"):
    """The messages of a graph whose nodes are ordered by label, as PyG takes them."""
    row = np.arange(graph.num_nodes) - np.searchsorted(graph.labels, graph.labels)
    source, target = row[graph.source], row[graph.target]
    return {
        edge_type: torch.from_numpy(np.stack([source[mine], target[mine]])).to(device)
        for number, edge_type in enumerate(edge_types(graph.schema))
        for mine in [graph.channel == number]
    }


def in_pyg_layout(schema, per_label, per_channel):
    """A layer's stacked weights, or their gradients, under HGTConv's parameter names."""
    named = {
        f"{side}_rel.weight": per_channel[name].transpose(0, 1).flatten(0, 1)
        for side, name in [("k", "key_map"), ("v", "value_map")]
    }
    for edge_type, prior in zip(edge_types(schema), per_channel["prior"], strict=True):
        named["p_rel." + "__".join(edge_type)] = prior[None]
    for number, label in enumerate(schema.labels):
        own = {name: weight[number] for name, weight in per_label.items()}
        for ours, theirs in [("", "weight"), ("_bias", "bias")]:
            key, value = own["key_value" + ours].chunk(2, dim=-1)
            joined = torch.cat([key, own["query" + ours], value], dim=-1)
            named[f"kqv_lin.lins.{label}.{theirs}"] = joined.t()
            named[f"out_lin.lins.{label}.{theirs}"] = own["out" + ours].t()
        named[f"skip.{label}"] = own["gate"]
    return named


def hgt_conv_like(layer, schema):
    dim = len(layer.time)
    conv = HGTConv(dim, dim, (list(schema.labels), edge_types(schema)), layer.heads)
    conv.load_state_dict(in_pyg_layout(schema, layer.per_label, layer.per_channel))
    return conv.to(layer.time.device)
