"""Data directories that earlier builds wrote; make_sample.py and the .yql files say what they hold."""

import json
import tarfile
from pathlib import Path

SAMPLES = sorted(Path(__file__).parent.glob("version-*.tar.xz"))
# A command would first wait for PostgreSQL.
DROP_CAPTURE = "DROP TRANSFER to_parts; ALTER TABLE pg.parts DROP CHANGEFEED updates FORCE"


def unpack(sample, freshet):
    """Makes it the data directory, and returns its answers. Its PostgreSQL source finds no socket."""
    with tarfile.open(sample) as archive:
        archive.extractall(freshet.folder, filter="data")
    freshet.variables["PGHOST"] = str(freshet.folder)
    return json.loads((freshet.folder / "answers.json").read_text())
