"""The `hf-slu` command: it parses, calls the library, and prints."""
