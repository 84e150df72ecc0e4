"""The pages. Each parses, calls a service or a query, and renders."""
