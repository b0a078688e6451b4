"""A model is prompt -> text. Each kind of model, and the one runner that calls them."""
