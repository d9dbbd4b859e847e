"""Ways for a new version to be bad, and ways for a good one to look odd."""
