local ext = get_current_extension_info()
project_ext(ext)

repo_build.prebuild_link {
    { "data", ext.target_dir .. "/data" },
    { "docs", ext.target_dir .. "/docs" },
    { "halocline_isaac", ext.target_dir .. "/halocline_isaac" },
    { "packages", ext.target_dir .. "/packages" },
}
