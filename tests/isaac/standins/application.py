"""isaacsim.SimulationApp, for scripts that are run as `python -m standins PROFILE SCRIPT [ARGUMENT]...`."""

import os
import sys

from standins.kit import Kit

OPTIONS = {"headless", "width", "height", "renderer", "extra_args", "fast_shutdown", "disable_viewport_updates"}


class _SimulationApp:
    _profile = ""
    _prepare = staticmethod(lambda kit: None)

    def __init__(self, launch_config=None, experience=""):
        self._config = {"headless": True, "fast_shutdown": True, "extra_args": [], **(launch_config or {})}
        assert self._config.keys() <= OPTIONS and not experience
        assert "halocline" not in sys.modules, "only the extension manager puts Halocline on Isaac Sim's path"
        # What the script was given goes on to Kit, whose own options these are taken for.
        arguments = [*self._config["extra_args"], *sys.argv[1:]]
        options = list(zip(arguments[::2], arguments[1::2], strict=True))
        assert all(option in ("--ext-folder", "--enable") for option, _ in options), f"Kit was given {arguments}"
        folders = [value for option, value in options if option == "--ext-folder"]
        self._kit = Kit(self._profile, headless=self._config["headless"], folders=folders)
        self._prepare(self._kit)
        for name in (value for option, value in options if option == "--enable"):
            self._kit.enable(name)

    def update(self):
        self._kit.update()

    def is_running(self):
        return self._kit is not None

    def _close(self, status):
        kit, self._kit = self._kit, None
        if self._config["fast_shutdown"]:
            # No extension is shut down, and nothing after this runs.
            os._exit(status)
        kit.close()


class SimulationApp5(_SimulationApp):
    _profile = "5.1"

    def close(self, wait_for_replicator=True, skip_cleanup=False):
        self._close(0)


class SimulationApp6(_SimulationApp):
    _profile = "6.0"

    def close(self, wait_for_replicator=True, skip_cleanup=False, exit_code=0):
        self._close(exit_code)


APPS = {"5.1": SimulationApp5, "6.0": SimulationApp6}
