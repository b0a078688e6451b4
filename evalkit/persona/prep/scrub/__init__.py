"""Takes out of a text what tells whose code it is."""
