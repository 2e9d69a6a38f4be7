"""Forces and motion. One module for each stage of the step; `step` puts them in order."""
