"""A tiny medical graph whose every answer can be worked out by hand."""

import numpy as np
import pyarrow as pa

from hetvec.flows.schema.roles import propose_roles
from hetvec.graph.graph import Edges, Graph, Nodes, Relation
from hetvec.ui.data.atlas import Atlas

NAMES = {
    "Disease": ["Influenza", "COVID-19", "Sjögren's syndrome", "Type 2 diabetes", "Infection"],
    "Drug": ["Oseltamivir", "Metformin", "Hydroxychloroquine"],
    "Pathogen": ["SARS-CoV-2"],
    "Symptom": ["Fever", "Cough", "Dry cough", "Anosmia", "Fatigue", "Infection"],
}
LINKS = {
    "Disease.HAS_SYMPTOM.Symptom": [
        *[(0, 0), (0, 1), (0, 4)],
        *[(1, 0), (1, 2), (1, 3), (1, 4)],
        *[(2, 4), (3, 4), (3, 5)],
    ],
    "Disease.IS_A.Disease": [(0, 4), (1, 4)],
    "Symptom.IS_A.Symptom": [(2, 1)],
    "Drug.TREATS.Disease": [(0, 0), (1, 3), (2, 2)],
    "Drug.TRIALLED_FOR.Disease": [(2, 1)],
    "Pathogen.CAUSES.Disease": [(0, 1)],
}


def ward():
    nodes = {
        label: Nodes(
            pa.array([f"{label[:2].upper()}:{row}" for row in range(len(names))]),
            {"name": pa.array(names)},
        )
        for label, names in NAMES.items()
    }
    nodes["Disease"].properties["synonyms"] = pa.array([["flu", "grippe"], None, [], ["T2D"], None])
    edges = {}
    for name, pairs in LINKS.items():
        relation = Relation(*name.split("."))
        origins = pa.repeat(f"{relation.type.lower()} list", len(pairs))
        edges[relation] = Edges(*np.array(pairs, np.int32).T.copy(), {"origin": origins})
    return Graph(nodes, edges)


ATLAS = Atlas(ward())
ROLES = propose_roles({relation: len(edges) for relation, edges in ATLAS.graph.edges.items()})


def named(name):
    label = next(label for label, names in NAMES.items() if name in names)
    return ATLAS.at(label, NAMES[label].index(name))
