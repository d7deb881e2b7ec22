"""Reading the declarations of tools."""
