"""Facts from turns, and which facts replace which."""
