"""What pytest has done so far, written event by event, so that it outlasts a kill or a crash."""

import collections
import json
from pathlib import Path


class Journal:
    def __init__(self, path):
        self.path = Path(path)

    def write(self, event, test="", detail=""):
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps([event, test, detail]) + "\n")

    def entries(self, event):
        """The (test, detail) of each such event. A last line that was cut short is left out."""
        lines = self.path.read_text("utf-8").split("\n")[:-1] if self.path.exists() else []
        return [(test, detail) for kind, test, detail in map(json.loads, lines) if kind == event]

    def tests(self, event):
        return list(dict.fromkeys(test for test, _ in self.entries(event)))

    def failures(self):
        """Each (test, traceback) once, though a resumed run collects the files again."""
        return list(dict.fromkeys(self.entries("failed")))

    def unfinished(self):
        """The tests that were running when a process ended."""
        finished = set(self.tests("finished"))
        return [test for test in self.tests("started") if test not in finished]

    def not_reached(self):
        selected = self.entries("selected")
        return selected[0][1] - len(self.tests("started")) if selected else 0

    def reasons_for_skips(self):
        return collections.Counter(reason for _, reason in set(self.entries("skipped")))
