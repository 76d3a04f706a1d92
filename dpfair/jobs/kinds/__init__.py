"""One module for each kind of job. Every module here defines ``KIND``, and is found without being listed."""
