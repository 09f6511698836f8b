"""What operators use: the audit trail, health and tokens."""
