"""The extensions' manifests and build files."""

import tomllib

import pytest
from lupa import LuaRuntime
from PIL import Image
from standins import Kit
from standins.kit import EXTENSIONS

import halocline

NAMES = ("halocline.core", "halocline.isaac")


def manifest(name):
    return tomllib.loads((EXTENSIONS / name / "config/extension.toml").read_text())


@pytest.mark.parametrize("name", NAMES)
def test_a_manifest_has_the_packages_version_and_names_only_what_exists(name):
    package, folder = manifest(name)["package"], EXTENSIONS / name
    assert package["version"] == halocline.__version__
    for module in manifest(name)["python"]["module"]:
        assert (folder / module.get("path", "") / module.get("name", "")).is_dir()
    for key in package.keys() & {"icon", "preview_image"}:
        Image.open(folder / package[key]).verify()
    assert "readme" not in package or (folder / package["readme"]).is_file()


def test_a_dependency_on_omni_isaac_core_would_stop_6_loading(profile, tmp_path):
    (tmp_path / "old/config").mkdir(parents=True)
    (tmp_path / "old/config/extension.toml").write_text('[dependencies]\n"omni.isaac.core" = {}\n')
    with Kit(profile, bare=True, folders=[tmp_path]) as kit:
        assert kit.extensions.set_extension_enabled_immediate("old", True) == (profile == "5.1")


def test_premake_links_every_folder_of_both_extensions():
    """In real Lua. NVIDIA's helpers come only with its build tools, so these take their place."""
    lua, projects, links, here = LuaRuntime(), [], {}, []

    def include(file):
        here.append((EXTENSIONS.parent / file).parent)
        lua.execute((EXTENSIONS.parent / file).read_text())

    def link(pairs):
        links.update({here[-1] / pair[1]: pair[2] for pair in pairs.values()})

    helpers = {
        "omni/repo/build": lua.table(get_abs_path=lambda path: str(EXTENSIONS.parent / path), prebuild_link=link),
        "_repo/deps/repo_kit_tools/kit-template/premake5-kit": lua.table(setup_all=lambda: projects.append("set up")),
    }
    scope = lua.globals()
    scope.require, scope.include, scope.project_ext = helpers.__getitem__, include, lambda ext: projects.append(ext.id)
    scope.get_current_extension_info = lambda: lua.table(id=here[-1].name, target_dir=f"built/{here[-1].name}")
    include("premake5.lua")
    assert projects == ["set up", *NAMES]
    # project_ext links config/ itself.
    folders = [path for path in EXTENSIONS.glob("*/[!._]*") if path.is_dir() and path.name != "config"]
    assert links == {path: f"built/{path.parent.name}/{path.name}" for path in folders}
