"""The outcomes of finished blocks, in SQLite, so that they take no memory and outlive a kill.

Each is filed under a key for everything that it depends on. Those under other keys are never read,
and stay until the journal goes, so that a mistyped command loses no work.
"""

import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from skysift.errors import OutputError
from skysift.geometry.candidates import Candidates
from skysift.pipeline.blocks import Outcome
from skysift.pipeline.search import Block

FORMAT = 1
"""Of the table. It is part of every key."""

_RECORD = np.dtype(
    [("boxes", "<f8", 5), ("labels", "<i8"), ("scores", "<f8"), ("partial", "?"), ("cut", "?")]
)
# The exclusive lock keeps a second run out, and spares the log its shared memory, which a network
# drive lacks. Making an empty journal needs no wait for the disk; later, only checkpoints wait.
_SETUP = """
pragma locking_mode = exclusive;
pragma synchronous = off;
pragma journal_mode = wal;
begin exclusive;
create table if not exists blocks (
    search text, level integer, y integer, x integer, cells_across integer, ground blob,
    candidates blob, primary key (search, level, y, x)
);
commit;
pragma synchronous = normal;
"""


def journal_beside(output: Path) -> Path:
    return output.with_name(f"{output.name}.skysift-journal")


@contextmanager
def open_journal(path: Path | None) -> Iterator[Journal]:
    """Hold a journal against other runs. With no path, it is SQLite's temporary database."""
    name = path or "the temporary journal"
    try:
        with closing(sqlite3.connect(path or "", timeout=0, isolation_level=None)) as database:
            database.executescript(_SETUP)
            journal = Journal(database)
            try:
                yield journal
            finally:
                spent = journal.is_spent or not len(journal)
                if spent:
                    database.execute("pragma synchronous = off")
                    database.close()
                if spent and path is not None:
                    path.unlink(missing_ok=True)
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith("SQLITE_BUSY"):
            raise OutputError(f"another run is making this result, and holds {name}") from error
        if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise OutputError(f"{name} is damaged; delete it to search from the start") from error
        raise OutputError(f"cannot write {name}: {error}") from error


class Journal:
    """One thread uses it. Its length is the number of blocks under all keys."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self.is_spent = False
        """Set once the result is whole, to have the journal deleted."""

    def __len__(self) -> int:
        return int(self._database.execute("select count(*) from blocks").fetchone()[0])

    def of(self, key: str) -> Outcomes:
        return Outcomes(self._database, key)


class Outcomes(Mapping[Block, Outcome]):
    """The finished blocks of one search."""

    def __init__(self, database: sqlite3.Connection, key: str) -> None:
        self._database, self._key = database, key

    def add(self, outcome: Outcome) -> None:
        records = np.empty(len(outcome.candidates), _RECORD)
        for name, column in vars(outcome.candidates).items():
            records[name] = column
        ground = outcome.ground.shape[1], zlib.compress(outcome.ground.tobytes(), 1)
        self._database.execute(
            "insert into blocks values (?, ?, ?, ?, ?, ?, ?)",
            (self._key, *outcome.block, *ground, records.tobytes()),
        )

    def __getitem__(self, block: Block) -> Outcome:
        row = self._database.execute(
            "select cells_across, ground, candidates from blocks"
            " where search = ? and level = ? and y = ? and x = ?",
            (self._key, *block),
        ).fetchone()
        if row is None:
            raise KeyError(block)
        ground = np.frombuffer(zlib.decompress(row[1]), np.uint8).reshape(-1, row[0])
        records = np.frombuffer(row[2], _RECORD)
        columns = (records[name].copy() for name in _RECORD.names or ())
        return Outcome(block, Candidates(*columns), ground)

    def __iter__(self) -> Iterator[Block]:
        query = "select level, y, x from blocks where search = ?"
        return map(Block._make, self._database.execute(query, (self._key,)).fetchall())

    def __len__(self) -> int:
        return sum(1 for _ in self)
