"""The two tuned models, the change detector and the fact tagger: adapters on one pretrained encoder."""
