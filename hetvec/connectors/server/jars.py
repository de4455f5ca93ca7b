"""Neo4j Community's jars, fetched from Maven Central by a pinned list of SHA-256 sums."""

import os
from pathlib import Path

from filelock import FileLock

from hetvec.errors import DatabaseError, unknown
from hetvec.home import cache
from hetvec.models.parallel import in_parallel
from hetvec.progress import progress

CURRENT = "2026.08.1"
LTS = "5.26.30"
# One list per release, written by `python -m hetvec.connectors.server.pin RELEASE`.
LISTS = Path(__file__).with_name("releases")
_CENTRAL = "https://repo.maven.apache.org/maven2"
_DOWNLOADS_AT_ONCE = 8


def class_path(release: str) -> list[Path]:
    """A release's jars, downloading those that are missing or damaged."""
    listing = LISTS / f"{release}.txt"
    if not listing.is_file():
        known = [path.stem for path in LISTS.glob("*.txt")]
        raise DatabaseError(unknown("Neo4j release", release, known))
    sums = dict(line.split() for line in listing.read_text("utf-8").splitlines())
    return fetch_jars(sums, f"Fetching Neo4j {release}")


def fetch_jars(sums: dict[str, str], description: str) -> list[Path]:
    """Fetch jars, given as {path in a Maven repository: SHA-256}.

    A jar takes its final name only once its sum is right, so an interrupted download is harmless.
    """
    import pooch

    repository = os.environ.get("HETVEC_MAVEN_URL") or _CENTRAL
    pooch.get_logger().setLevel("WARNING")
    store = pooch.create(cache() / "jars", repository, registry=sums, retry_if_failed=2)
    downloader = pooch.HTTPDownloader(chunk_size=1 << 16)
    jars = []
    with FileLock(cache() / "jars.lock"), progress(description, len(sums)) as advance:
        try:
            for jar in in_parallel(
                lambda name: store.fetch(name, downloader=downloader), sums, _DOWNLOADS_AT_ONCE
            ):
                jars.append(Path(jar))
                advance(1)
        except (OSError, ValueError) as error:
            raise DatabaseError(
                f"Neo4j could not be downloaded: {error}\n"
                "Check the network and try again; finished files are kept. To use a Maven mirror, "
                "set HETVEC_MAVEN_URL. To use a server of your own, set NEO4J_URI."
            ) from error
    return jars
