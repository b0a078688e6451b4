"""The one way out of an agent's sandbox: an allow-list of requests, to the one model that the user chose."""
