"""`tq.compare`: equal limits, one bill, resuming, and what it reports."""

import math
import random
from itertools import count

import pytest
from chat_server import ChatServer

import treequest as tq
from treequest.llm import Chat, refiner
from treequest.storage import CheckpointError


class Greedy(tq.Algorithm):
    score_range = tq.BestOfN.score_range

    def select(self, search, actions):
        return search.tree.best().expand_idx if len(search.tree) > 1 else -1, actions[0]


class Widening(Greedy):
    """Refines at every other call."""

    def select(self, search, actions):
        return (-1, actions[0]) if search.asked % 2 else super().select(search, actions)


ALGOS = {"slow": Widening(), "fast": Greedy()}


class Bill:
    """A model whose answer is its depth, with the true account of what was spent."""

    def __init__(self, price=1.0):
        self.price, self.charges = price, []

    def pay(self, price):
        self.charges.append(price)
        tq.current_call().charge(price)

    def generate(self, parent):
        self.pay(self.price)
        return (parent or 0) + 1

    def problems(self, number=3, evaluate=float, **options):
        return {f"p{place}": tq.Problem(self.generate, evaluate, **options) for place in range(number)}


def test_the_table_and_the_numbers_behind_it():
    comparison = tq.compare(Bill(0.5).problems(12), ALGOS, budget_each=7)
    assert comparison["fast"]["p0"].best_state == 7
    assert comparison.curves["slow"].score[::12].tolist() == pytest.approx([0, 1, 1, 2, 2, 3, 3, 4])
    assert comparison.difference("fast").value == pytest.approx(3)
    assert comparison.saving("fast").value == pytest.approx(7 / 4)
    assert comparison.saving("slow", "fast", by="cost").value == pytest.approx(4 / 7)
    assert (comparison.calls, comparison.cost) == (168, 84)
    title, slow, fast, _, *notes = (" ".join(line.split()) for line in str(comparison).splitlines())
    assert title == "algorithm score calls cost difference saving in calls saving in cost"
    assert slow == "slow 4 (4 to 4) 84 42"
    assert fast.startswith("fast 7 (7 to 7) 84 42 +3 (+3 to +3) 1.7")
    assert notes[1:] == ["Charged in all: 84."]


@pytest.mark.parametrize("concurrency", [1, 8])
@pytest.mark.parametrize("price", [1.0, 0.7])
def test_max_cost_is_for_the_whole_comparison_in_equal_shares(price, concurrency):
    bill, algos = Bill(price), {**ALGOS, "flat": tq.BestOfN()}
    comparison = tq.compare(bill.problems(), algos, max_cost=30, concurrency=concurrency)
    assert comparison.cost == pytest.approx(sum(bill.charges))
    assert 30 - price < comparison.cost < 30 + price
    assert [study.cost for study in comparison.values()] == pytest.approx([10] * 3, abs=1.5 * price)
    assert "of max_cost=30 for all" in str(comparison)


def test_the_other_limits_are_each_algorithms_own():
    comparison = tq.compare(Bill().problems(), ALGOS, budget=12, target=4, baseline="fast")
    assert [study.calls for study in comparison.values()] == [12, 12]
    assert "0 of 3" in str(comparison) and "3 of 3" in str(comparison) and "are over fast" in str(comparison)


def test_a_share_that_was_used_up_by_the_others_is_not_spent_again():
    bill = Bill(5.0)
    with pytest.raises(tq.SearchError, match="used up max_cost=4") as raised:
        tq.compare(bill.problems(), ALGOS, max_cost=4)
    assert (bill.charges, list(raised.value.result)) == ([5.0], ["slow"])


def test_an_interrupted_comparison_keeps_everything_and_resumes(tmp_path):
    bill, results = Bill(), count(1)

    def stop(name, state, trial):
        if next(results) == 17:
            raise KeyboardInterrupt

    options = {"budget_each": 4, "max_cost": 100, "checkpoint": tmp_path / "runs"}
    with pytest.raises(KeyboardInterrupt) as raised:
        tq.compare(bill.problems(), ALGOS, on_result=stop, **options)
    assert [study.calls for study in raised.value.result.values()] == [12, 5]
    assert "interrupted" in str(raised.value.result)
    resumed = str(tq.compare(bill.problems(), ALGOS, **options))
    assert resumed == str(tq.compare(bill.problems(), ALGOS, **options))
    assert len(bill.charges) == 24
    assert resumed == str(tq.compare(bill.problems(), ALGOS, budget_each=4, max_cost=100))
    assert tq.load(tmp_path / "runs/fast.db", problem="p1").tree.best().state == 4


@pytest.mark.parametrize("algos", [{**ALGOS, "new": Greedy()}, {"slow": ALGOS["slow"], "renamed": Greedy()}], ids=list)
def test_another_algorithm_in_the_same_folder_does_not_spend_max_cost_again(tmp_path, algos):
    bill = Bill()
    tq.compare(bill.problems(), ALGOS, max_cost=12, checkpoint=tmp_path)
    with pytest.raises(ValueError, match="Raise it to 18 or more"):
        tq.compare(bill.problems(), algos, max_cost=12, checkpoint=tmp_path)
    assert sum(bill.charges) == 12
    comparison = tq.compare(bill.problems(), algos, max_cost=18, checkpoint=tmp_path)
    assert (sum(bill.charges), {study.cost for study in comparison.values()}) == (18, {6})


def test_a_last_call_past_a_share_does_not_keep_a_comparison_from_being_read_again(tmp_path):
    bill = Bill(0.7)
    first, second = (tq.compare(bill.problems(), ALGOS, max_cost=10, checkpoint=tmp_path) for _ in range(2))
    assert first.cost == second.cost == pytest.approx(sum(bill.charges))


def test_any_name_stays_inside_the_folder_and_other_settings_need_another_name(tmp_path):
    problems, folder = {"p": lambda parent: ("answer", 0.5)}, tmp_path / "runs"
    tq.compare(problems, {"../A: β?": tq.ABMCTSA()}, budget=2, checkpoint=folder)
    assert [path.parent for path in tmp_path.rglob("*.db")] == [folder]
    with pytest.raises(CheckpointError, match="another name"):
        tq.compare(problems, {"../A: β?": tq.ABMCTSA("beta")}, budget=2, checkpoint=folder)
    with pytest.raises(CheckpointError, match="is a folder"):
        tq.compare(problems, ALGOS, budget=2, checkpoint=next(folder.glob("*.db")))


@pytest.mark.parametrize("concurrency", [1, 4])
def test_the_holdout_marks_every_leader_once_and_the_search_never_sees_it(tmp_path, concurrency):
    bill, marked = Bill(), []

    def holdout(depth):  # answers deeper than 3 only fit the visible tests
        marked.append(depth)
        bill.pay(0.25)
        return min(depth, 6 - depth)

    def run(budget_each):
        problems = bill.problems(4, holdout=holdout)
        return tq.compare(problems, ALGOS, budget_each=budget_each, checkpoint=tmp_path, concurrency=concurrency)

    run(3)
    comparison = run(5)
    assert comparison.cost == sum(bill.charges)
    assert comparison.curves["fast"].cost[-1] == pytest.approx(5)
    assert "holdout score" in str(comparison) and "a limit kept" not in str(comparison)
    for name, study in comparison.items():
        assert comparison.score(name).value == pytest.approx(sum(one.holdout_score for one in study.values()) / 4)
        assert all(node.score == node.state for node in study["p0"].state.tree.get_nodes()[1:])
    rechecked = 8  # the second run cannot know that the holdout is the same, so it tries one mark of each search
    assert len(marked) == rechecked + sum(one.best_state for study in comparison.values() for one in study.values())
    if concurrency == 1:
        assert comparison.curves["fast"].score[::4].tolist() == pytest.approx([0, 1, 2, 3, 2, 1])
        assert comparison.difference("fast").value == pytest.approx(-2)


def test_a_stricter_holdout_marks_every_leader_again(tmp_path):
    for holdout in (float, lambda depth: depth / 2):
        comparison = tq.compare(Bill().problems(2, holdout=holdout), ALGOS, budget_each=3, checkpoint=tmp_path)
    assert comparison.curves["fast"].score[::2].tolist() == pytest.approx([0, 0.5, 1, 1.5])


def test_an_expensive_holdout_is_paid_within_max_cost():
    bill = Bill()

    def holdout(depth):
        bill.pay(2.0)
        return depth

    comparison = tq.compare(bill.problems(holdout=holdout), ALGOS, max_cost=80)
    assert 60 < sum(bill.charges) <= 82
    assert "a limit kept" not in str(comparison)


def test_a_comparison_that_held_money_back_for_its_holdout_is_read_again_with_no_new_call(tmp_path):
    bill = Bill()

    def holdout(depth):
        bill.pay(2.0)
        return depth

    holdout.task = "the hidden tests"
    first = tq.compare(bill.problems(holdout=holdout), ALGOS, max_cost=40, checkpoint=tmp_path)
    assert str(tq.compare(bill.problems(holdout=holdout), ALGOS, max_cost=40, checkpoint=tmp_path)) == str(first)
    assert sum(bill.charges) == first.cost


def test_a_holdout_that_fails_on_an_answer_is_reported_and_tried_again_on_resuming(tmp_path):
    def run(holdout):
        return tq.compare(Bill().problems(1, holdout=holdout), ALGOS, budget_each=4, checkpoint=tmp_path)

    broken = run(lambda depth: depth + 0 / (depth - 3))
    assert broken.curves["fast"].score.tolist() == [0, 1, 2, 2, 4]
    assert "fast: the holdout failed on, or a limit kept it from, 1 of" in str(broken)
    assert run(float).curves["fast"].score.tolist() == [0, 1, 2, 3, 4]


def test_minimising_from_a_start_with_rejected_answers():
    def evaluate(depth):
        return tq.Rejected("crashed") if depth == 5 else 10.0 - depth

    comparison = tq.compare(Bill().problems(evaluate=evaluate, start=1, minimize=True), ALGOS, budget_each=4)
    assert comparison.curves["fast"].score[[0, -1]].tolist() == pytest.approx([9, 6])
    assert comparison.difference("fast").value == pytest.approx(-1)
    assert comparison.saving("fast").value == pytest.approx(3 / 2)
    assert "lower scores are better" in str(comparison)


@pytest.mark.parametrize(("minimize", "score", "counted"), [(False, 0.5, 0), (False, -3.0, -3), (True, 7.0, 7)])
def test_a_problem_with_no_accepted_answer_counts_as_the_worst(minimize, score, counted):
    problems = {
        "easy": tq.Problem(lambda parent: ("answer", score), minimize=minimize),
        "hard": tq.Problem(lambda parent: ("answer", tq.Rejected("crashed")), minimize=minimize),
    }
    comparison = tq.compare(problems, ALGOS, budget_each=2)
    assert comparison.score("fast").value == pytest.approx((score + counted) / 2)
    assert f"fast has no accepted answer to 1 of them, which count as {counted}." in str(comparison)
    assert "cost" not in str(comparison)


def test_the_luck_of_noisy_scores_is_not_reported_as_a_gain():
    rng, serial = random.Random(0), count()
    problems = {f"p{n}": tq.Problem(lambda parent: next(serial), lambda answer: rng.gauss(5, 1)) for n in range(10)}
    comparison = tq.compare(problems, {"flat": tq.BestOfN()}, budget_each=15, seed=0)
    assert comparison.score("flat").value == pytest.approx(5, abs=0.4)  # the best of 15 scores is near 6.7


def test_on_a_rate_limited_server_the_bill_is_right_and_replayed_replies_do_not_look_cheap(tmp_path):
    def run(*names):  # a new Chat, as in a new run of the program, replays what was recorded
        chat = Chat("model", base_url=server.url, api_key="key", prices=(1e6, 1e6), cache=tmp_path / "replies.db")
        problems = {
            task: tq.Problem(refiner(chat, task, lambda text: int(text[-4:]) % 7 / 7), holdout=len) for task in "abc"
        }
        algos = dict.fromkeys(names, tq.BestOfN())
        return tq.compare(problems, algos, budget_each=3, max_cost=1e6, concurrency=4, checkpoint=tmp_path / "runs")

    serial = count(1000)
    with ChatServer(lambda request: f"answer {next(serial)}", capacity=2) as server:
        run("first")
        comparison = run("first", "second")
    assert [(study.calls, study.cost) for study in comparison.values()] == [(9, pytest.approx(server.billed))] * 2
    assert comparison.score("second").value == len("answer 1000")


@pytest.mark.parametrize(
    ("algos", "options", "error", "message"),
    [
        ([tq.BestOfN()], {"budget": 2}, TypeError, "dict of name to algorithm"),
        ({**ALGOS, "A": tq.ABMCTSA}, {"budget": 2}, TypeError, "with the brackets"),
        ({"a": Greedy(), "A": Greedy()}, {"budget": 2}, ValueError, "more than case"),
        (ALGOS, {"budget": 2, "baseline": "quick"}, ValueError, "'slow', 'fast'"),
        (ALGOS, {"budgit": 2}, TypeError, "write budget"),
        (ALGOS, {}, TypeError, "needs a limit"),
    ],
)
def test_bad_arguments_are_refused_before_any_call(algos, options, error, message):
    bill = Bill()
    with pytest.raises(error, match=message):
        tq.compare(bill.problems(), algos, **options)
    assert not bill.charges


def test_problems_that_minimise_and_maximise_are_not_mixed():
    with pytest.raises(ValueError, match="compare them apart"):
        tq.compare({**Bill().problems(1), "q": tq.Problem(len, float, minimize=True)}, ALGOS, budget=2)


@pytest.mark.parametrize(("price", "problems", "calls"), [(1.0, 5, 12), (0.0, 1, 1)])
@pytest.mark.slow
def test_the_plot_shows_names_as_they_are_with_the_savings(tmp_path, price, problems, calls):
    algos = {"_slow $": Widening(), r"$\fast$": Greedy()}
    comparison = tq.compare(Bill(price).problems(problems), algos, budget_each=calls)
    picture = comparison.plot(tmp_path / "new/plot.svg").read_text(encoding="utf-8")
    assert "_slow $ (baseline)" in picture
    assert rf"$\fast$: saving {comparison.saving(list(algos)[1]):.2f}" in picture
    assert ("Cost for each problem" in picture) == bool(price)
    with pytest.raises(ValueError, match=r"\.png"):
        comparison.plot(tmp_path / "plot.txt")
    with pytest.raises(ValueError, match="'calls', 'cost'"):
        comparison.saving("_slow $", by="dollars")
    assert comparison.saving("_slow $", at=math.inf).value >= 1
