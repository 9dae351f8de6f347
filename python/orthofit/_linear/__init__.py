"""A name that old pickles refer to. Nothing imports it but their loading."""
