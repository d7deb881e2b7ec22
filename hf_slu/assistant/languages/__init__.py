"""What is known of each language: its code, CLDR's conventions, and its data file."""
