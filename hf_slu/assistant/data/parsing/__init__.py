"""The parsers that several formats share: JSON and YAML trees, zip files, offsets, tag schemes and templates."""
