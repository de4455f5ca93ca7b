"""The Open Academic Graph's papers, authors, venues and affiliations."""

import json
from typing import Any

from hetvec.connectors.files.academic import corpus as schema
from hetvec.connectors.files.academic.corpus import Corpus, Record, listed

_PAPER_FIELDS = {"title", "authors", "year", "references"}
_AUTHOR_FIELDS = {"pubs", "n_pubs", "orgs", "normalized_name", "h_index"}
FIELDS = _PAPER_FIELDS | _AUTHOR_FIELDS | {"DisplayName"}


def add_record(corpus: Corpus, record: Record, file_name: str) -> None:
    """Venues and affiliations can have the same fields, so the file's name tells them apart."""
    name = record.get("DisplayName") or record.get("name")
    if record.keys() & _PAPER_FIELDS:
        _add_paper(corpus, record)
    elif record.keys() & {"JournalId", "ConferenceId"} or "venue" in file_name:
        corpus.entity("Venue", str(record["id"]), name)
    elif "DisplayName" in record or "affiliation" in file_name:
        corpus.entity("Institution", str(record["id"]), name)
    elif record.keys() & _AUTHOR_FIELDS or "author" in file_name:
        author = _add_author(corpus, record, -1)
        for entry in listed(record, "pubs"):
            paper = corpus.node("Paper", str(entry["i"]))
            corpus.edge(schema.WROTE, author, paper, paper)
    else:
        corpus.dropped["records that are no paper, author, venue or affiliation"] += 1


def _add_paper(corpus: Corpus, record: Record) -> None:
    abstract = record.get("abstract")
    if not abstract and (index := record.get("indexed_abstract")):
        index = json.loads(index) if isinstance(index, str) else index
        abstract = schema.abstract_from(index["InvertedIndex"])
    paper = corpus.paper(str(record["id"]), record.get("title"), abstract, record.get("year"))
    if paper is None:
        return
    for person in listed(record, "authors"):
        if person.get("id") or person.get("name"):
            corpus.edge(schema.WROTE, _add_author(corpus, person, paper), paper, paper)
        else:
            corpus.dropped["authorships with no known author"] += 1

    venue = record.get("venue") or {}
    venue = {"raw": venue} if isinstance(venue, str) else venue
    venue_id, name = (
        venue.get("id") or record.get("venue_id"),
        venue.get("raw") or venue.get("name"),
    )
    if venue_id or name:
        corpus.edge(schema.PUBLISHED_IN, paper, _node(corpus, "Venue", venue_id, name), paper)
    for relation, key in ((schema.IN_FIELD, "fos"), (schema.HAS_KEYWORD, "keywords")):
        for entry in listed(record, key):
            if name := entry.get("name") if isinstance(entry, dict) else entry:
                corpus.edge(relation, paper, _node(corpus, relation.target, None, name), paper)
    for cited in listed(record, "references"):
        corpus.edge(schema.CITES, paper, corpus.node("Paper", str(cited)), paper)


def _add_author(corpus: Corpus, person: Record, paper: int) -> int:
    author = _node(corpus, "Author", person.get("id"), person.get("name"))
    known = person.get("org_id") or person.get("orgid") or person.get("last_known_aff_id")
    places = [(known, person.get("org")), *((None, name) for name in listed(person, "orgs"))]
    for place_id, name in places:
        if place_id or name:
            place = _node(corpus, "Institution", place_id, name)
            corpus.edge(schema.AFFILIATED_WITH, author, place, paper)
    return author


def _node(corpus: Corpus, label: str, node_id: object, name: Any) -> int:
    """What has no id goes by its name, so namesakes become one node."""
    key = str(node_id) if node_id else "name:" + " ".join(name.casefold().split())
    return corpus.node(label, key, name)
