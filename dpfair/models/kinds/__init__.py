"""One module for each kind of model. Every module here defines ``KIND``, and is found without being listed."""
