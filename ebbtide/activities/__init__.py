"""Temporal activities: functions of the runtime and one payload, each safe to run again."""
