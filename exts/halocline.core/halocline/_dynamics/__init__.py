"""Forces and motion. One module for each stage of the step."""
