"""Reads what people type into the pages."""
