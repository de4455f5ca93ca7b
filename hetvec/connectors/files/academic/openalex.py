"""OpenAlex's entities, as its snapshot and its API give them."""

from hetvec.connectors.files.academic import corpus as schema
from hetvec.connectors.files.academic.corpus import Corpus, Record, listed

ADDRESS = "https://openalex.org/"
_LABELS = {"I": "Institution", "S": "Venue", "V": "Venue", "C": "Field", "T": "Field"}
# OpenAlex files unknown and deleted authors under these, which would join unrelated papers.
_NOBODY = ("A9999999999", "A5317838346")


def add_record(corpus: Corpus, record: Record) -> None:
    key = _key(record["id"])
    if key.startswith("W"):
        _add_work(corpus, record)
    elif key.startswith("A") and key not in _NOBODY:
        author = _node(corpus, "Author", record)
        for place in filter(_has_id, listed(record, "last_known_institutions")):
            corpus.edge(schema.AFFILIATED_WITH, author, _node(corpus, "Institution", place))
    elif _LABELS.get(key[:1]) == "Field" or key.startswith(("subfields/", "fields/", "domains/")):
        _field(corpus, record)
    elif key[:1] in _LABELS:
        _node(corpus, _LABELS[key[0]], record)
    else:
        corpus.dropped["OpenAlex records of other kinds, such as funders"] += 1


def _add_work(corpus: Corpus, work: Record) -> None:
    paper = corpus.paper(
        _key(work["id"]),
        work.get("title") or work.get("display_name"),
        schema.abstract_from(work.get("abstract_inverted_index") or {}),
        work.get("publication_year"),
    )
    if paper is None:
        return
    for authorship in listed(work, "authorships"):
        person = authorship.get("author")
        if not _has_id(person) or _key(person["id"]) in _NOBODY:
            corpus.dropped["authorships with no known author"] += 1
            continue
        author = _node(corpus, "Author", person)
        corpus.edge(schema.WROTE, author, paper, paper)
        for place in filter(_has_id, listed(authorship, "institutions")):
            corpus.edge(schema.AFFILIATED_WITH, author, _node(corpus, "Institution", place), paper)

    venue = (work.get("primary_location") or {}).get("source") or work.get("host_venue")
    if venue and _has_id(venue):
        corpus.edge(schema.PUBLISHED_IN, paper, _node(corpus, "Venue", venue), paper)
    # Concepts came before topics. One with a score of zero is only an ancestor of another.
    concepts = (each for each in listed(work, "concepts") if each.get("score") != 0)
    for field in work.get("topics") or concepts:
        corpus.edge(schema.IN_FIELD, paper, _field(corpus, field), paper)
    for cited in listed(work, "referenced_works"):
        corpus.edge(schema.CITES, paper, corpus.node("Paper", _key(cited)), paper)


def _field(corpus: Corpus, record: Record) -> int:
    """A topic or concept, joined to the subfield, field and domain above it."""
    own = below = _node(corpus, "Field", record)
    for level in ("subfield", "field", "domain"):
        if _has_id(entity := record.get(level) or {}):
            key = f"{level}s/{str(entity['id']).rpartition('/')[2]}"
            above = corpus.node("Field", key, entity.get("display_name"))
            corpus.edge(schema.PART_OF, below, above)
            below = above
    return own


def _node(corpus: Corpus, label: str, entity: Record) -> int:
    return corpus.node(label, _key(entity["id"]), entity.get("display_name"))


def _has_id(entity: Record | None) -> bool:
    return bool(entity and entity.get("id"))


def _key(address: str) -> str:
    return address.strip().removeprefix(ADDRESS)
