"""Pin a Neo4j release's jars: `pip install jgo`, then run this module with the version.

`CURRENT` in jars.py names the release of new servers.
"""

import hashlib
import sys

from hetvec.connectors.server.jars import LISTS


def pin(release: str) -> None:
    import jgo

    lines = []
    for artifact in jgo.resolve(f"org.neo4j:neo4j:{release}"):
        jar = artifact.resolve()
        if jar.suffix == ".jar":
            digest = hashlib.sha256(jar.read_bytes()).hexdigest()
            lines.append(f"{artifact.component.path_prefix.as_posix()}/{jar.name} {digest}\n")
    (LISTS / f"{release}.txt").write_text("".join(sorted(set(lines))), "utf-8")


if __name__ == "__main__":
    pin(sys.argv[1])
