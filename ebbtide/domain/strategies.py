"""The names of the strategies that Ebbtide itself derives memories with."""

SUMMARY = "ebbtide.summary@1"
DECISIONS = "ebbtide.decisions@1"
EXTRACTION = "ebbtide.extraction@1"
# A fact that one turn states, and a piece of a turn that is too long to embed whole.
FACT = "ebbtide.fact@1"
PASSAGE = "ebbtide.passage@1"

# The reason of a proposal, or of a contest, that stands on a language model's word.
MODEL_INFERRED = "model-inferred"
