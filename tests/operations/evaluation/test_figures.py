import pytest

from membrane.operations.evaluation.figures import measure
from membrane.operations.evaluation.guesses import Guess
from membrane.operations.evaluation.keywords import Keywords
from membrane.operations.evaluation.labelled import Row
from membrane.operations.evaluation.thresholds import Trial, for_precision, for_scope, hold_out
from membrane.reports.shares import Share


class Reader:
    """Each text spells out its own guess, as "label score anything"."""

    name = "reader"
    scores = True

    def __init__(self):
        self.rounds = []

    def learn(self, rows, unknown):
        asked = []
        self.rounds.append((rows, asked))

        def guess(text):
            asked.append(text)
            return Guess(text.split()[0], float(text.split()[1]))

        return guess


def rows(count, guess, label):
    return [Row(f"{guess} {label}{n}", label) for n in range(count)]


def right(count, score):
    return [Trial(score, right=True, in_scope=True)] * count


def wrong(count, score, in_scope=True):
    return [Trial(score, right=False, in_scope=in_scope)] * count


def test_the_interval_is_wilsons():
    assert str(Share.among([True] * 81 + [False] * 182)) == "30.8% (25.5% to 36.6%)"
    assert Share.among([]).value is None


def test_a_precision_gets_the_lowest_threshold_that_met_it():
    trials = right(100, 0.9) + wrong(2, 0.7) + right(10, 0.5) + wrong(3, 0.4) + wrong(50, 0.1)
    assert [for_precision(trials, percent) for percent in (95, 98, 99)] == [0.4, 0.5, 0.9]


def test_a_few_rows_or_half_of_a_tie_show_no_precision():
    assert for_precision(right(19, 0.9), 95) is None
    assert for_precision(right(50, 0.9) + wrong(50, 0.9), 95) is None


def test_the_threshold_for_scope_gets_most_rows_right():
    assert for_scope(right(5, 0.8) + wrong(2, 0.6, False) + right(3, 0.5) + wrong(9, 0.3, False) + right(1, 0.2)) == 0.5
    assert for_scope(right(5, 0.8)) == 0


def test_no_text_is_both_learnt_and_held_out():
    reader, train = Reader(), (rows(30, "a 0.9", "a") + rows(30, "b 0.9", "b")) * 2
    assert len(hold_out(reader, train, None)) == len(train)
    assert not any({row.text for row in learnt} & set(asked) for learnt, asked in reader.rounds)


def test_labels_stand_in_for_out_of_scope_only_if_no_row_shows_it():
    train = [row for label in "abcde" for row in rows(40, f"{label} 0.9", label)]
    reader = Reader()
    assert not all(trial.in_scope for trial in hold_out(reader, train, "stray"))
    assert [len({row.label for row in learnt}) for learnt, _ in reader.rounds] == [4] * 5
    assert sum(not trial.in_scope for trial in hold_out(Reader(), train, "e")) == 40


def test_thresholds_come_from_training_rows_and_their_real_precision_from_test_rows():
    train = rows(100, "a 0.8", "a") + rows(50, "a 0.3", "b")
    figures, _ = measure(Reader(), train, rows(3, "a 0.9", "a") + rows(1, "a 0.8", "b") + rows(4, "a 0.7", "a"))
    assert [(c.threshold, c.coverage.value, c.precision.value) for c in figures.coverage] == [(0.8, 0.5, 0.75)] * 3
    assert figures.accuracy.value == 7 / 8
    assert [(c.label, c.predicted, c.count) for c in figures.confusions] == [("b", "a", 1)]


def test_a_low_score_counts_as_out_of_scope_but_keeps_its_guess():
    train = rows(30, "a 0.8", "a") + rows(30, "a 0.3", "stray")
    figures, guesses = measure(Reader(), train, rows(1, "a 0.55", "a") + rows(1, "a 0.45", "stray"), "stray")
    assert (figures.threshold, figures.accuracy.value, figures.in_scope.value) == (0.8, 0.5, 1)
    assert (figures.best_step.threshold, figures.best_step.accuracy.value) == (0.5, 1)
    assert [guess.label for guess in guesses] == ["a", "a"]


@pytest.mark.parametrize(("text", "label"), [("My PARCEL is lost", "lost"), ("cracked!", "broken"), ("hello", None)])
def test_keywords_guess_only_labels_in_scope_that_share_a_word(text, label):
    train = [Row("my parcel never came", "lost"), Row("my mug is cracked", "broken"), Row("hello", "stray")]
    assert Keywords().learn(train, "stray")(text).label == label
