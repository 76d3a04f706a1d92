"""The experiment: which arms and searches there are, and what their results show.

Nothing here trains, and nothing here writes a sentence: it says what to train, and turns stored runs into values.
"""
