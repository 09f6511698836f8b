"""Moving memories in from files, and out to one. docs/import-export.md describes the formats."""
