"""Tool calls, as a layer over commands and values: a tool is an intent, and an argument is a slot."""
