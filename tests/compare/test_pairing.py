from sassperf.compare.matching.pairing import best_first


def test_the_best_pair_goes_first_and_a_forbidden_one_never():
    def score(old, new):
        return None if abs(old - new) > 5 else -abs(old - new)

    assert best_first([1, 4, 30], [5, 6, 50], score) == [(4, 5), (1, 6)]


def test_long_lists_are_paired_in_order_without_scoring_every_pair():
    scored = []
    old, new = list(range(1000)), list(range(5000, 6000))
    assert best_first(old, new, lambda *pair: scored.append(pair) or 1) == list(zip(old, new, strict=True))
    assert len(scored) < 100 * len(old)


def test_no_item_is_left_while_it_could_have_a_partner():
    pairs = best_first(list(range(300)), list(range(1000, 1200)), lambda old, new: old * new % 7)
    assert (len({old for old, _ in pairs}), len({new for _, new in pairs})) == (200, 200)
