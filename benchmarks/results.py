"""What was measured on each row, and its place on disk."""

import json
from dataclasses import asdict, dataclass, field


@dataclass
class Timing:
    seconds: float
    scratch: int | None = None  # bytes
    agrees: bool = True  # with the values of our fastest column


@dataclass
class Result:
    section: str
    name: str
    machine: str
    rates: dict[str, float]
    floor: float | None = None  # seconds
    ours: dict[str, Timing] = field(default_factory=dict)  # by column, the fastest last
    peers: dict[str, Timing] = field(default_factory=dict)
    failed_peers: dict[str, str] = field(default_factory=dict)
    unit: str | None = None  # what `baseline` is, or the path that it lacks
    baseline: dict[str, Timing] = field(default_factory=dict)  # a call of our own, by column

    @property
    def key(self):
        return self.section, self.name

    @property
    def column(self):
        return list(self.ours)[-1]

    @property
    def best(self):
        return self.ours[self.column]

    @property
    def fastest_peer(self):
        return min(self.peers, key=lambda name: self.peers[name].seconds, default=None)

    def speedup(self, column):
        """Over the fastest peer; None if either was not measured."""
        theirs = self.peers.get(self.fastest_peer)
        return (
            theirs.seconds / self.ours[column].seconds if theirs and column in self.ours else None
        )

    @property
    def is_confirmed(self):
        """Our columns agree with each other, and with a peer if there is any."""
        peers = [timing.agrees for timing in self.peers.values()]
        return all(timing.agrees for timing in self.ours.values()) and any(peers or [True])


def load(path):
    rows = json.loads(path.read_text(encoding="utf-8")) if path.exists() else []
    for row in rows:
        for side in ("ours", "peers", "baseline"):
            row[side] = {name: Timing(**timing) for name, timing in row[side].items()}
    return [Result(**row) for row in rows]


def save(result, path, keys):
    """Replace one row. The file keeps the rows that `keys` lists, in that order."""
    found = {row.key: row for row in [*load(path), result]}
    rows = [asdict(found[key]) for key in keys if key in found]
    write_whole(path, json.dumps(rows, indent=1, ensure_ascii=False) + "\n")


def write_whole(path, text):
    """A run that is killed meanwhile leaves the earlier file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.part")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)
