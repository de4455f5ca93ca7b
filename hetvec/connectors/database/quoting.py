"""Users' names and text as Cypher, where a parameter cannot stand."""


def quote(name: str) -> str:
    """A label, type, property or index name, safe to put in a query."""
    # Cypher decodes \uXXXX before it parses, so a bare backslash could spell a closing backtick.
    return "`" + name.replace("\\", "\\u005C").replace("`", "``") + "`"
