"""From tools and rows of calls, which have values and no spans, to rows that a tagger can learn."""
