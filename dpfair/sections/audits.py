"""An audit's result in words: what it found, and what it could not have found."""

from fractions import Fraction

from dpfair.privacy.audit import Audit, Control

AUDIT_LIMITS = (
    "An audit can refute a guarantee but never prove one. This one checks the sampling and the noise of the training "
    "steps alone. The test suite checks per-row norms and their clipping against Opacus, and the improved network's "
    "noisy counts by adding a row."
)


def audit_sentences(audit: Audit) -> list[str]:
    """Return an audit's conclusion, the numbers behind it, and how large a fault it could have missed."""
    evidence = (
        f"Of {audit.canaries:,} planted canaries, the attacker made {audit.guesses:,} guesses and got "
        f"{audit.correct:,} right. With 95% confidence ε is at least {audit.epsilon_lower_bound:.2f}; the claim is "
        f"at most {audit.epsilon:.2f}."
    )
    if audit.refuted:
        return ["The audit refutes the guarantee.", evidence]
    if not audit.can_test:
        return ["The audit cannot test this guarantee.", evidence, _why_it_cannot_test(audit)]
    return ["The audit does not contradict the guarantee.", evidence, _what_it_could_miss(audit)]


def _why_it_cannot_test(audit: Audit) -> str:
    if audit.ceiling <= audit.epsilon:
        return (
            f"Even with every guess right it could show only that ε is at least {audit.ceiling:.2f}, so an engine with "
            "no noise at all would pass. Audit a smaller ε to test the engine."
        )
    return "Run again on an engine with no noise at all, it still found nothing, so its passing says nothing."


def _what_it_could_miss(audit: Audit) -> str:
    if not audit.controls:
        return (
            f"It could not show more than ε = {audit.ceiling:.2f}, so it can miss a large fault. This audit was stored "
            "without a measure of how large: run it again for one."
        )
    *missed, caught = audit.controls
    start = f"Run again on an engine that was broken on purpose, it caught one with {_noise(caught)}"
    if missed:
        return f"{start}, but passed one with {_noise(missed[-1])}. It could miss a fault that large."
    return f"{start}. It could miss a smaller fault."


def _noise(control: Control) -> str:
    return f"{Fraction(control.noise_share)} of the claimed noise" if control.noise_share else "no noise"
