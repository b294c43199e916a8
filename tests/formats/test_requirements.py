"""The oldest environment has the least versions that the package allows, so that CI tests that promise."""

import re
import tomllib
from itertools import chain

from helpers import ROOT


def versions(lines):
    """By name, the major and minor version."""
    found = (re.match(r"([\w.-]+)[=>]=(\d+)\.?(\d*)", line) for line in lines)
    return {one[1].replace(".", "-"): (int(one[2]), int(one[3] or 0)) for one in found if one}


def test_the_oldest_environment_has_the_floors():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    floors, locked = (versions((ROOT / f"requirements/{n}.txt").read_text().splitlines()) for n in ("floors", "oldest"))
    assert floors == versions([*project["dependencies"], *chain(*project["optional-dependencies"].values())])
    assert floors.items() <= locked.items()
