"""The names of the strategies that Ebbtide itself derives memories with."""

SUMMARY = "ebbtide.summary@1"
DECISIONS = "ebbtide.decisions@1"
EXTRACTION = "ebbtide.extraction@1"
# A fact that one turn states, and a piece of a turn that is too long to embed whole.
FACT = "ebbtide.fact@1"
PASSAGE = "ebbtide.passage@1"
# Both have their turn as first source, last as long as it does, and are never written again.
EXCERPTS = (FACT, PASSAGE)

# The reason of a proposal, or of a contest, that stands on a language model's word.
MODEL_INFERRED = "model-inferred"
