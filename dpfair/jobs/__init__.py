"""Background work that fills the store: plans, the worker process, progress and cancelling."""
