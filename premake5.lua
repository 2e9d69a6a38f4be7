-- For a checkout that has the Kit template's build tools. Both extensions are Python, so running them needs no build.
repo_build = require("omni/repo/build")
root = repo_build.get_abs_path(".")

kit = require("_repo/deps/repo_kit_tools/kit-template/premake5-kit")
kit.setup_all()

-- The template looks for extensions only under source/extensions.
include("exts/halocline.core/premake5.lua")
include("exts/halocline.isaac/premake5.lua")
