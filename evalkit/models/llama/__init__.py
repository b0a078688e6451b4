"""A GGUF as a model, under llama.cpp."""
