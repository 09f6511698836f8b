"""Memory for LLM agents that stays current and can take things back."""
