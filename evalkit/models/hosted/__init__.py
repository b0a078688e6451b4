"""A model behind a provider's API."""
