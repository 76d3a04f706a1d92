"""Which rows a model is measured on, and which arm it is held against."""

from dpfair.settings.option import Option

TEST_ROWS, EVERY_ROW = "test", "all"
EVALUATE_ON = Option(
    "evaluate_on",
    str,
    TEST_ROWS,
    "Measured on",
    "The test rows are a fifth of the data. On every row, each is scored by a model that did not train on it: that "
    "takes five times the training, and halves each group's interval.",
    choices={TEST_ROWS: "Test rows", EVERY_ROW: "Every row"},
    noun="The rows to evaluate on",
)
BASELINE = Option(
    "baseline",
    str,
    "baseline",
    "Compare with",
    "The model that every other is held against: the network without privacy, your current model, or boosted trees.",
    choices={"baseline": "Model without privacy", "incumbent": "Current model", "boosted_trees": "Boosted trees"},
    noun="The baseline",
)
