"""Arms, searches, comparisons and verdicts. Nothing here trains: it says what to train, and reads results."""
