"""Users' names and text as Cypher, where a parameter cannot stand."""

_ESCAPES = {"\\": "\\u005C\\u005C", "'": "\\'", "\n": "\\n", "\r": "\\r", "\t": "\\t"}


def quote(name: str) -> str:
    """A label, type, property or index name, safe to put in a query."""
    # Cypher decodes \uXXXX before it parses, so a bare backslash could spell a closing backtick.
    return "`" + name.replace("\\", "\\u005C").replace("`", "``") + "`"


def literal(value: str | int | float) -> str:
    """A value as Cypher text, for a query that is printed. A query that is run takes parameters."""
    if not isinstance(value, str):
        return repr(value).replace("e+", "e")
    text = "".join(_ESCAPES.get(letter) or _printable(letter) for letter in value)
    return f"'{text}'"


def _printable(letter: str) -> str:
    return letter if letter.isprintable() or ord(letter) > 0xFFFF else f"\\u{ord(letter):04X}"
