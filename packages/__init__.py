"""Builds the files of a release. `make dist` runs it, and docs/installing.md describes them."""
