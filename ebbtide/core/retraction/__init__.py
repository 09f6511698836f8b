"""The steps of the retraction saga. Each may be run again."""
