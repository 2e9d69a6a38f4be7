"""omni.usd."""

from pxr import Sdf, Tf, Usd, UsdGeom, UsdUtils

from standins.events import StageEventType


class Selection:
    def __init__(self):
        self._paths = []

    def get_selected_prim_paths(self):
        return list(self._paths)

    def set_selected_prim_paths(self, paths, expand_in_stage):
        self._paths = [str(path) for path in paths]


class UsdContext:
    def __init__(self, kit):
        self._kit, self._stage, self._selection = kit, None, Selection()
        self._edited, self._notice = False, None

    def get_stage(self):
        return self._stage

    def get_stage_id(self):
        return 0 if self._stage is None else UsdUtils.StageCache.Get().GetId(self._stage).ToLongInt()

    def get_selection(self):
        return self._selection

    def has_pending_edit(self):
        return self._edited

    def stage_event_name(self, event):
        return f"omni.usd::stage:{StageEventType(event).name.lower()}"

    def new_stage(self):
        self.close_stage()
        stage = Usd.Stage.CreateInMemory()
        UsdGeom.SetStageUpAxis(stage, UsdGeom.Tokens.z)
        UsdGeom.SetStageMetersPerUnit(stage, 1.0)
        stage.SetTimeCodesPerSecond(60)
        return self._attach(stage)

    def open_stage(self, url):
        if not isinstance(url, str):
            raise TypeError(f"open_stage takes a string, not {url!r}")
        self.close_stage()
        try:
            layer = Sdf.Layer.FindOrOpen(url)
        except Tf.ErrorException:
            layer = None
        if not layer:
            return False
        layer.Reload()
        return self._attach(Usd.Stage.Open(layer))

    def close_stage(self):
        if self._stage is not None:
            self._announce(StageEventType.CLOSING)
            # Stop is only asked for, so its listeners hear of it after the stage has gone.
            self._kit.timeline.stop()
            self._kit.physics.unload()
            self._kit.replicator.forget_products()
            self._notice.Revoke()
            UsdUtils.StageCache.Get().Erase(self._stage)
            self._stage, self._edited = None, False
            self._selection.set_selected_prim_paths([], False)
            self._announce(StageEventType.CLOSED)
        return True

    def _attach(self, stage):
        self._stage = stage
        UsdUtils.StageCache.Get().Insert(stage)
        self._notice = Tf.Notice.Register(Sdf.Notice.LayersDidChangeSentPerLayer, self._on_edit, stage.GetRootLayer())
        self._announce(StageEventType.OPENED)
        return True

    def _on_edit(self, notice, layer):
        self._edited = True

    def _announce(self, event):
        self._kit.dispatcher.dispatch_event(self.stage_event_name(event))
