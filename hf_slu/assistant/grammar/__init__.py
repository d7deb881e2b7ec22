"""One grammar for numbers, amounts, dates, times and periods. The words are in `languages`."""
