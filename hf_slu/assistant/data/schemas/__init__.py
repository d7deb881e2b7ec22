"""Lists, patterns and types as files declare them: in a schema file, or in the entities of an export."""
