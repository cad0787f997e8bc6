"""Without the emulator the CUDA tests skip with the reason, except in CI on Linux."""

import pytest

from tests import emulation


@pytest.mark.parametrize(
    ("ci", "platform", "outcome"),
    [
        ("", "linux", pytest.skip.Exception),
        ("true", "darwin", pytest.skip.Exception),
        ("true", "linux", pytest.fail.Exception),
    ],
)
def test_a_missing_emulator_skips_or_fails(monkeypatch, ci, platform, outcome):
    monkeypatch.setattr(emulation, "unavailable_reason", lambda: "the emulated GPU needs g++")
    monkeypatch.setattr("sys.platform", platform)
    monkeypatch.setenv("CI", ci)

    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match="needs g") as raised:
        emulation.require()
    assert raised.type is outcome
