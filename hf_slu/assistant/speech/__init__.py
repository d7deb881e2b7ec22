"""From audio to a recogniser's hypotheses, which the Tagger takes."""

# Importing transformers registers `pipeline`, which needs the other modules here whole. So it must come first.
import transformers  # noqa: F401
