"""A page's address and a request, each made from the other."""

from dataclasses import replace
from types import MappingProxyType

from hypothesis import given
from hypothesis import strategies as st

from dpfair import paths
from dpfair.analysis.request import Request
from dpfair.settings.view import View
from dpfair.store.results import Store
from dpfair.ui.address import DASHBOARD_OPTIONS, from_address, to_address

(LSAC,) = Store(paths.REFERENCE).infos("lsac")


def one_of(*values):
    return st.sampled_from(values)


def values_of(*names):
    def of(option):
        if option.limits:
            return (st.integers if option.type is int else st.floats)(*option.limits)
        return one_of(*(option.choices or LSAC.sensitive))

    return {name: of(DASHBOARD_OPTIONS[name]) for name in names}


@st.composite
def changes(draw):
    preset = draw(values_of("preset")["preset"])
    always = {"with_sensitive": st.booleans(), "preset": st.just(preset)}
    maybe = values_of("optimizer", "learning_rate", "epochs")
    if preset != "scorecard":
        maybe |= values_of("hidden_blocks", "width", "activation", "dropout")
    if amount := draw(one_of("target_epsilon", "noise_multiplier", None)):
        always, maybe = always | values_of(amount), maybe | values_of("clip_norm", "delta", "clipping", "batch_size")
    else:
        always["private"] = st.just(False)
    if draw(st.booleans()):
        always |= {"preset": st.just("improved"), **values_of("notion")}
        maybe |= {"clipping": st.just("automatic")} if amount else {}
        maybe |= values_of("column", "tolerance")
    return draw(st.fixed_dictionaries(always, optional=maybe))


VIEWS = st.builds(
    View,
    threshold=st.floats(0, 1),
    match_selection_rate=st.booleans(),
    group_by=one_of(None, "sex"),
    min_count=st.integers(1, 9999),
    approve=st.none() | st.floats(0.001, 0.999),
    favourable=one_of(None, "positive", "negative"),
    favourable_name=st.none() | st.text(max_size=12),
    unfavourable_name=one_of(None, "held, & 100%"),
    reference=one_of(None, "Female"),
)
REQUESTS = st.builds(
    Request,
    data=st.just("lsac"),
    changes=changes(),
    view=VIEWS,
    runs=st.integers(1, 100),
    evaluate_on=one_of("test", "all"),
    baseline=one_of("baseline", "boosted_trees"),
    extra_arms=one_of(None, ("tuned_dp",), ("baseline_dp", "boosted_trees")),
    version=st.just(LSAC.fingerprint),
    plain_names=st.just(True),
)


@given(REQUESTS)
def test_a_request_comes_back_from_its_address(wanted):
    assert from_address(to_address(wanted, LSAC), LSAC) == (wanted, [])


def test_a_bad_address_names_what_is_passed_over_and_is_left_as_it_is(cache):
    bad = {"epsilon": "nan", "threshold": "7", "group_by": "age", "baseline": "incumbent", "constraint": "parity"}
    request, invalid = from_address(MappingProxyType({**bad, "runs": "3"}), LSAC)  # which cannot be changed
    assert set(invalid) == set(bad)
    assert request == replace(from_address({}, LSAC)[0], runs=3)
    assert not cache.exists()
