"""The demo graph: the Human Phenotype Ontology, joined to a table of well-known diseases."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from importlib.resources import files
from typing import Any

import pyarrow as pa

from hetvec.connectors.datasets import hpo
from hetvec.graph.graph import Edges, Graph, Nodes, Relation

TABLE_ORIGIN = "model-labelled, illustrative"

HAS_SYMPTOM = Relation("Disease", "HAS_SYMPTOM", "Symptom")
ASSOCIATED_WITH = Relation("Gene", "ASSOCIATED_WITH", "Disease")
_NAMED_IN_TABLE = {
    "pathogens": Relation("Pathogen", "CAUSES", "Disease"),
    "exposures": Relation("Exposure", "CAUSES", "Disease"),
    "drugs": Relation("Drug", "TREATS", "Disease"),
}


def credit() -> str:
    """What must be shown with the demo graph."""
    return (
        f"This product is using the Human Phenotype Ontology (version {hpo.version()}). "
        "Find out more at http://www.human-phenotype-ontology.org. Drugs, pathogens, exposures "
        "and some symptoms and genes come from a model-labelled, illustrative table. "
        "None of it is medical advice."
    )


def disease_table() -> dict[str, dict[str, Any]]:
    return tomllib.loads(files(__package__).joinpath("diseases.toml").read_text(encoding="utf-8"))


def demo_graph() -> Graph:
    """Diseases with their symptoms, genes, causes and drugs. Each edge has its `origin`."""
    table, terms, annotations = disease_table(), hpo.abnormalities(), hpo.annotations()
    origin = f"Human Phenotype Ontology {hpo.version()}"
    draft = _Draft()

    id_of = {name: next(iter(row.get("same_as", [])), _own_id(name)) for name, row in table.items()}
    joined = _same_diseases(annotations.diseases)
    for name, row in table.items():
        draft.node("Disease", id_of[name], [name, *row.get("synonyms", [])])
        joined |= dict.fromkeys(row.get("same_as", []), id_of[name])
    for record, name in annotations.diseases.items():
        draft.node(
            "Disease", joined[record], [name] if joined[record] == record else [name, record]
        )

    signs = [(disease, term) for disease, term in annotations.present if term in terms]
    for disease, term in signs:
        draft.edge(HAS_SYMPTOM, joined[disease], term, origin)
    gene_of = {}
    for number, symbol, disease in hpo.gene_links():
        gene_of[symbol] = gene = f"NCBIGene:{number}"
        draft.node("Gene", gene, [gene if symbol == "-" else symbol])
        draft.edge(ASSOCIATED_WITH, gene, joined[disease], origin)

    term_of = {term.name: term_id for term_id, term in terms.items()}
    for name, row in table.items():
        disease = id_of[name]
        for symptom in row.get("symptoms", []):
            draft.edge(HAS_SYMPTOM, disease, term_of[symptom], TABLE_ORIGIN)
        for symbol in row.get("genes", []):
            draft.edge(ASSOCIATED_WITH, gene_of[symbol], disease, TABLE_ORIGIN)
        for parent in row.get("is_a", []):
            draft.edge(Relation("Disease", "IS_A", "Disease"), disease, id_of[parent], TABLE_ORIGIN)
        for column, relation in _NAMED_IN_TABLE.items():
            for other in row.get(column, []):
                draft.node(relation.source, _own_id(other), [other])
                draft.edge(relation, _own_id(other), disease, TABLE_ORIGIN)

    # The symptoms that some disease has, and their ancestors.
    level = {term for _, term in draft.edges[HAS_SYMPTOM]}
    while level:
        for term in sorted(level):
            draft.node("Symptom", term, [terms[term].name, *terms[term].synonyms])
            for parent in filter(terms.__contains__, terms[term].parents):
                draft.edge(Relation("Symptom", "IS_A", "Symptom"), term, parent, origin)
        level = {parent for term in level for parent in terms[term].parents if parent in terms}
        level -= draft.names["Symptom"].keys()

    return draft.graph(
        {
            "HPO annotations that say a sign is absent": annotations.absent,
            "HPO annotations of inheritance, course or history": len(annotations.present)
            - len(signs),
        }
    )


def _own_id(name: str) -> str:
    return "demo:" + "-".join(re.findall(r"\w+", name.lower()))


def _same_diseases(names: Mapping[str, str]) -> dict[str, str]:
    """One id for each record. OMIM's and Orphanet's are joined where they have the same name."""
    namesakes = defaultdict(list)
    for record, name in names.items():
        words = sorted(word for word in re.findall(r"\w+", name.lower()) if word != "type")
        namesakes[tuple(words)].append(record)
    joined = {}
    for records in namesakes.values():
        # Namesakes within one catalogue are different diseases, or it would have merged them.
        catalogues = {record.partition(":")[0] for record in records}
        for record in records:
            joined[record] = min(records) if len(catalogues) == len(records) else record
    return joined


class _Draft:
    """Collects nodes and edges. A node's first name and an edge's first origin stand."""

    def __init__(self) -> None:
        self.names: dict[str, dict[str, dict[str, str]]] = defaultdict(dict)
        self.edges: dict[Relation, dict[tuple[str, str], str]] = defaultdict(dict)

    def node(self, label: str, node_id: str, names: Iterable[str]) -> None:
        known = self.names[label].setdefault(node_id, {})
        for name in names:
            known.setdefault(name.casefold(), name)

    def edge(self, relation: Relation, source: str, target: str, origin: str) -> None:
        self.edges[relation].setdefault((source, target), origin)

    def graph(self, dropped: Mapping[str, int]) -> Graph:
        nodes = {}
        for label, by_id in sorted(self.names.items()):
            names = [list(each.values()) for each in by_id.values()]
            properties = {"name": pa.array([each[0] for each in names])}
            if any(each[1:] for each in names):
                properties["synonyms"] = pa.array([each[1:] or None for each in names])
            nodes[label] = Nodes(pa.array(list(by_id)), properties)
        edges = {
            relation: Edges(
                nodes[relation.source].rows_of([source for source, _ in origins]),
                nodes[relation.target].rows_of([target for _, target in origins]),
                {"origin": pa.array(list(origins.values()))},
            )
            for relation, origins in sorted(self.edges.items())
        }
        return Graph(nodes, edges, dropped=dropped)
