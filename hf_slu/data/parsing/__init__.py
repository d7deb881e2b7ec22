"""What several readers share below the level of a format: trees, archives, offsets and tag schemes."""
