"""Scatter rules: the habitat, density and size of each kind."""

from dataclasses import dataclass, replace

from halocline._spec.worlds import HealthSpec, ReefSpec

_REEF = ("flat", "crest", "slope", "lagoon")
_SHELTERED = ("slope", "lagoon")


@dataclass(frozen=True)
class Rule:
    kind: str
    density: float
    """Instances in a square metre of suitable ground, before overlaps are removed."""
    size: tuple[float, float]
    """Its width or its height, whichever is more [m]."""
    depth: tuple[float, float]
    """Depth range, which is negative on land [m]."""
    zones: tuple[str, ...] = _REEF
    bottom: str = "hard"
    slope_deg: tuple[float, float] = (0.0, 60.0)
    patchiness: float = 0.7
    """Clustering: at 1 it occupies half of the suitable ground, in patches."""
    heading_deg: float | None = None
    """Heading of its +x, anticlockwise from east. By default random, or downhill for a kind that faces the surge."""
    tilt_deg: float = 10.0
    """Maximum random tilt."""
    lean: float = 0.6
    """Alignment to the terrain: 0 is upright, and 1 is along the bed's normal."""
    health: HealthSpec | None = None


RULES = (
    Rule("branching", 0.42, (1.0, 2.3), (1.1, 16.0), patchiness=1.0, slope_deg=(0.0, 50.0)),
    Rule("bushy", 1.5, (0.5, 1.35), (0.5, 16.0), patchiness=0.3, lean=0.9, slope_deg=(0.0, 75.0)),
    Rule("table", 0.13, (0.8, 2.3), (1.0, 16.0), patchiness=0.9, tilt_deg=7.0, lean=0.15),
    Rule("massive", 0.1, (0.5, 2.2), (0.5, 30.0), lean=0.7),
    Rule("brain", 0.1, (0.4, 1.1), (0.6, 25.0), patchiness=0.2, lean=0.8),
    Rule("foliose", 0.15, (0.7, 1.7), (3.0, 35.0), _SHELTERED, patchiness=1.0, slope_deg=(0.0, 75.0)),
    Rule("columnar", 0.07, (0.6, 1.4), (2.0, 22.0), _SHELTERED, patchiness=0.9, tilt_deg=5.0, lean=0.2),
    Rule("encrusting", 0.4, (0.6, 1.7), (0.4, 28.0), slope_deg=(0.0, 80.0), patchiness=0.2, tilt_deg=3.0, lean=1.0),
    Rule("fan", 0.06, (0.7, 1.7), (3.5, 45.0), _SHELTERED, slope_deg=(0.0, 80.0), lean=0.3),
    Rule("soft", 0.3, (0.45, 1.0), (2.5, 24.0), _SHELTERED, slope_deg=(0.0, 75.0), patchiness=0.9),
    Rule("sponge", 0.05, (0.45, 1.1), (3.5, 60.0), _SHELTERED, slope_deg=(0.0, 75.0), lean=0.2),
    Rule("anemone", 0.012, (0.5, 0.85), (2.0, 14.0), slope_deg=(0.0, 35.0), patchiness=0.2, lean=0.8),
    Rule("seagrass", 0.55, (1.1, 1.7), (1.3, 3.2), ("flat", "lagoon"), "soft", (0.0, 20.0), 1.0, None, 0.0, 1.0),
    Rule("rock", 0.05, (0.25, 0.9), (0.4, 30.0), ("flat", "crest", "slope"), "any", (0.0, 40.0), lean=1.0),
    Rule("palm", 0.06, (7.0, 13.0), (-12.0, -0.4), ("land",), "any", (0.0, 40.0), 0.6, None, 9.0, 0.1),
    Rule("tree", 0.035, (4.5, 9.0), (-500.0, -1.6), ("land",), "any", (0.0, 65.0), 0.5, None, 4.0, 0.1),
    Rule("shrub", 0.2, (1.5, 3.4), (-500.0, -0.4), ("land",), "any", (0.0, 70.0), 0.4),
)


def rules_of(spec: ReefSpec) -> dict[str, Rule]:
    """The rules by name, with the spec's overrides applied."""
    usual = {rule.kind: rule for rule in RULES}
    rules = dict(usual)
    for name, changes in spec.scatter:
        given = {key: value for key, value in vars(changes).items() if value is not None}
        rules[name] = replace(usual[str(changes.kind)], **given)
    return {
        name: replace(rule, density=rule.density * spec.density, health=rule.health or spec.health)
        for name, rule in rules.items()
    }
