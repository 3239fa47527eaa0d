from concurrent.futures import ThreadPoolExecutor

from evals.shop import Shop


def test_new_homes_that_are_opened_at_once_each_get_their_own_tables(tmp_path):
    def cases_of(shop):
        with shop.open() as desk:
            return list(desk.cases())

    with ThreadPoolExecutor(4) as threads:
        assert [*threads.map(cases_of, [Shop(tmp_path / name) for name in "abcd"])] == [[]] * 4
