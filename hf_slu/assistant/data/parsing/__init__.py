"""The parsers that several formats share: JSON and YAML trees, zip files, offsets and cells."""
