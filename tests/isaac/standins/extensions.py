"""Kit's extension manager, which goes by the manifests."""

import importlib
import sys
import tomllib
from pathlib import Path

from standins.modules import IExt, built_in


class ExtensionManager:
    def __init__(self, kit):
        self._kit, self._built_in = kit, built_in(kit)
        self._folders, self._enabled, self._running, self._needs = [], [], {}, {}

    def add_path(self, path):
        self._folders.append(Path(path))

    def is_extension_enabled(self, extension_id):
        return extension_id in self._enabled

    def set_extension_enabled_immediate(self, extension_id, enabled):
        if not enabled:
            self._disable(extension_id)
            return True
        try:
            order = self._resolve(extension_id)
        except LookupError as error:
            self._kit.log.append(("error", f"Failed to resolve extension dependencies: {error}"))
            return False
        for name in order:
            if name not in self._enabled:
                self._enable(name)
        return True

    def _manifest(self, name):
        for folder in self._folders:
            if (file := folder / name / "config/extension.toml").is_file():
                return folder / name, tomllib.loads(file.read_text())
        raise LookupError(f"Isaac Sim {self._kit.profile} has no extension {name}")

    def _resolve(self, name):
        if name in self._built_in:
            return [name]
        # An optional dependency only orders the start-up of extensions that are enabled anyway.
        dependencies = self._manifest(name)[1].get("dependencies", {})
        self._needs[name] = [need for need, options in dependencies.items() if not options.get("optional")]
        return [*(each for need in self._needs[name] for each in self._resolve(need)), name]

    def _enable(self, name):
        self._enabled.append(name)
        if name in self._built_in:
            for module, contents in self._built_in[name].items():
                self._kit.modules.add(module, contents)
            return
        root, manifest = self._manifest(name)
        self._kit.settings._take_defaults(manifest.get("settings", {}))
        entries = manifest.get("python", {}).get("module", [])
        paths = [str(root / entry.get("path", "")) for entry in entries]
        sys.path.extend(paths)
        started = []
        self._running[name] = paths, started
        for module in (entry["name"] for entry in entries if "name" in entry):
            for kind in _extensions_in(module):
                started.append(kind())
                started[-1].on_startup(f"{name}-{manifest['package']['version']}")

    def _disable(self, name):
        for other in reversed(list(self._running)):
            if name in self._needs[other]:
                self._disable(other)
        if name in self._running:
            self._enabled.remove(name)
            paths, started = self._running.pop(name)
            for extension in reversed(started):
                extension.on_shutdown()
            for path in paths:
                del sys.path[len(sys.path) - 1 - sys.path[::-1].index(path)]


def _extensions_in(name):
    # A test may have imported the package before there was a Kit.
    module = importlib.reload(sys.modules[name]) if name in sys.modules else importlib.import_module(name)
    classes = [value for value in vars(module).values() if isinstance(value, type)]
    return [kind for kind in classes if issubclass(kind, IExt) and kind is not IExt]
