local ext = get_current_extension_info()
project_ext(ext)

-- Linked and not copied: the package finds the checkout's config/ and usd/ from where it really is.
repo_build.prebuild_link {
    { "halocline", ext.target_dir .. "/halocline" },
}
