"""Qdrant Edge behind the few routes of Qdrant's REST API that Ebbtide uses."""
