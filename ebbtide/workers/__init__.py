"""Workers: wiring, schedules and the interceptor that audits every attempt."""
