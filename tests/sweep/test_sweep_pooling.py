"""Sweeps that are plotted together are pooled over the same values."""

from itertools import product
from pathlib import Path

from halocline._report.compare import _sweep_sections
from halocline._report.outcomes import Outcome, Parameter
from halocline._report.read_results import SweepResult


def sweep(name, currents, masses=(10, 12)):
    """One run for each combination, which succeeds in a current under 0.3."""
    varied = {"mass": masses, "current": currents}
    outcomes = [
        Outcome({"mass": str(mass), "current": str(current)}, current < 0.3, 1.0, 1.0)
        for mass, current in product(masses, currents)
    ]
    parameters = [Parameter(key, values, tuple(map(str, values))) for key, values in varied.items()]
    return SweepResult(Path(name), parameters, [], outcomes)


def plots(*sweeps):
    return "".join(_sweep_sections(sweeps)).split("By current")


def test_values_that_a_sweep_lacks_are_left_out_of_the_pool_but_keep_their_own_plot():
    by_mass, by_current = plots(sweep("a", (0, 0.1, 0.4)), sweep("b", (0.0, 0.1)))
    # Wilson's interval for 2 of 2 starts at 2 / (2 + 1.96^2).
    assert by_mass.count(": 100 (34.24 to 100)") == 4
    assert "Left out of a, since not every sweep has it: current at 0.4." in by_mass and "Left out of b" not in by_mass
    assert "0.4: 0 (" in by_current and "Left out" not in by_current


def test_sweeps_with_no_value_in_common_are_not_pooled():
    by_mass, by_current = plots(sweep("a", (0, 0.1)), sweep("b", (0.2, 0.4)))
    assert "share no value of current" in by_mass and "<svg" not in by_mass and "<svg" in by_current


def test_a_key_with_one_value_in_each_sweep_is_what_is_compared():
    by_mass, _ = plots(sweep("a", (0,)), sweep("b", (0.4,)))
    assert "current differs: 0 in a; 0.4 in b." in by_mass and "<svg" in by_mass and "Pooled" not in by_mass
