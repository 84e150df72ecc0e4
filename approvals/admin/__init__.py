"""The Django admin. Each module registers its own pages."""
