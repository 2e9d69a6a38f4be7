"""The set of labels that a scenario can have with any seed."""

from dataclasses import dataclass, field

from halocline._datasets.scattering import label_of
from halocline._datasets.scenes import Scene
from halocline._raycast.instances import Solid
from halocline._spec.worlds import KINDS, HouseSpec
from halocline._usd.read_geometry import read_solids
from halocline._worlds.bed import scattered
from halocline._worlds.house.catalogue import MODELS, layout_of
from halocline._worlds.house.imported import import_room
from halocline._worlds.house.shell import fixtures
from halocline._worlds.reef.kinds import STATES
from halocline._worlds.reef.kinds import label_of as reef_label


@dataclass
class Labels:
    objects: set[str] = field(default_factory=set)
    scenery: set[str] = field(default_factory=lambda: {"water"})

    def gather(self, scene: Scene) -> None:
        """Add the scene's labels, and those that another seed could give it."""
        core, models, objects = scene.core, scene.settings.objects.models, self.objects
        life = core.scenario.life
        for solid in core.scene.things.solids:
            self._add(solid)
        objects.update(["vehicle"] * bool(core.vehicles), ["leak"] * bool(core.context.lighting.sources))
        objects.update(group.species.name for group in life.fish)
        objects.update(swimmer.model for swimmer in life.swimmers)
        if scene.has_added:
            objects.update(map(label_of, models))
            objects.update("mooring" for prop in models if prop.model in ("buoy", "gate"))
        if any(scattered(core.loaded.stage)):
            objects.update(reef_label(kind, state) for kind in KINDS for state in STATES)
        if core.loaded.house is not None:
            self._add_rooms(core.loaded.house)

    def _add(self, solid: Solid) -> None:
        (self.objects if (solid.owned["name"] != "").any() else self.scenery).add(solid.label)

    def _add_rooms(self, house: HouseSpec) -> None:
        for layout in (layout_of(kind, name) for kind, names in MODELS.items() for name in names):
            self.objects.update(each.piece.label for each in (*fixtures(layout), *layout.furniture))
        for room in house.add:
            for solid in read_solids(import_room(room).stage.GetPseudoRoot(), str(room.file)):
                self._add(solid)
