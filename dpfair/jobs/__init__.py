"""Background work that fills the cache: the kinds of job, their plans, and the worker process that runs them."""
