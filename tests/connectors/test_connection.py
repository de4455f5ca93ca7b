from hetvec.connectors.database.quoting import quote


def test_quoted_names_arrive_unchanged(each_database):
    names = [
        "a b",
        "`",
        "a\\u0060b",
        "\\",
        "\\\\u0060",
        "病気",
        "a\nb",
        "$x",
        "'\"",
        "\\u005C",
        "😀",
    ]
    for name in names:
        created = each_database.write(f"CREATE (n:{quote(name)} {{{quote(name)}: 1}}) RETURN n")
        assert (set(created[0][0].labels), dict(created[0][0])) == ({name}, {name: 1})
