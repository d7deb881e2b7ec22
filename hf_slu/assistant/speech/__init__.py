"""From audio to a recogniser's hypotheses, which the Tagger takes."""
