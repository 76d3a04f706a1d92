"""The kinds of model that dpfair can train, behind the one interface that jobs and searches use."""
