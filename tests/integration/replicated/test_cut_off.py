"""An instance loses its network, in part or wholly, while clients commit through HAProxy."""

import subprocess
import sys
from pathlib import Path

import pytest

from harness import jars
from harness.failures import CUTS
from harness.machines import isolated


@pytest.mark.parametrize("ways", [CUTS[:2], pytest.param(CUTS[::-1], marks=pytest.mark.full)], ids=["in part", "all"])
def test_the_others_take_its_groups_and_clients_and_it_comes_back(ways):
    jars.libs()  # The namespace has no way out to fetch them.
    subprocess.run(isolated(sys.executable, Path(__file__).with_name("cutting_job.py"), *ways), check=True, timeout=400)
