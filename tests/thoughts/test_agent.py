from itertools import count

import pytest

from treequest.thoughts import Thought, TreeOfThoughtsAgent


def model(scores, words=None):
    """Its thoughts are t0, t1, ..., and it scores a path by the last of them."""
    numbers = count()

    def llm_fn(prompt):
        if "Rate how likely" in prompt:
            return str(scores.get(prompt.split("\n\n")[1].split()[-1], 0.5))
        thought = f"t{next(numbers)}"
        return (words or {}).get(thought, "") + thought

    return llm_fn


def test_thoughts_get_ids_of_their_own():
    assert Thought().thought_id != Thought().thought_id


def test_expand_gives_breadth_children():
    agent, root = TreeOfThoughtsAgent(lambda prompt: "same", breadth=4, depth_limit=2), Thought("root", "problem")
    children = agent.expand(root)
    assert [(child.parent_id, child.depth, child.is_terminal) for child in children] == [("root", 1, False)] * 4
    assert len(agent.thoughts) == 5
    assert agent.expand(children[0])[0].is_terminal


@pytest.mark.parametrize(
    "reply",
    [
        "0.8",
        ".8",
        "8/10",
        "80%",
        "**Score:** 0.8",
        "4 out of 5",
        "Step 1 is right, as 2 + 2 = 4.\n0.8",
        "On a scale of 0 to 1, I would give it 0.8.",
        "Score (0-1): 0.8",
        "0.8 - step 2 is sound",
        "I would say 0.8 overall",
        '{"score": 0.8, "reason": "step 2 is wrong"}',
        '```json\n{\n  "reason": "a score of 1 needs 1/2 more",\n  "final_score": "8/10"\n}\n```',
        "<score>0.8</score> as 1/2 is right",
        "Rating: [[0.8]]",
        "Score: 0,8",
        "Score: 0.8\nA score of 1 would need a proof.",
        "0.8, since 1/2 is right",
        "Step 1 earns about 0.8 from me",
        "<think>0.1</think>0.80",
    ],
)
def test_reads_scores(reply):
    agent = TreeOfThoughtsAgent(lambda prompt: reply)
    assert (agent.evaluate(Thought(content="idea"), "problem"), agent.unreadable) == (pytest.approx(0.8), 0)


@pytest.mark.parametrize("reply", ["Looks fine.", "Step 1 is wrong.", "42", "-0.2", "3/0", None])
def test_an_unreadable_score_is_counted_and_prunes_nothing(reply):
    agent = TreeOfThoughtsAgent(lambda prompt: reply, prune_threshold=0.7)
    assert (agent.evaluate(Thought(content="idea"), "problem"), agent.unreadable) == (0.7, 1)


def test_a_number_in_the_reason_is_not_the_score():
    agent = TreeOfThoughtsAgent(lambda prompt: '{"score": 0.1, "reason": "step 2 is wrong"}')
    assert agent.evaluate(Thought(content="idea"), "problem") == 0.1


def test_finishes_a_level_prunes_and_returns_the_best():
    agent = TreeOfThoughtsAgent(model({"t0": 0.3, "t1": 0.29, "t2": 0.9, "t7": 0.8}), depth_limit=2)
    best = agent.bfs("problem")
    assert (agent.best_path(best), best.score, best.is_terminal) == (["t0", "t7"], 0.8, True)
    assert [thought.depth for thought in agent.thoughts.values()] == [0, 1, 1, 1] + [2] * 6
    assert [node.state for node in agent.state.tree.root.children] == ["t0", "t1", "t2"]


def test_a_final_answer_is_terminal_and_can_win():
    agent = TreeOfThoughtsAgent(model({"t1": 0.9}, {"t1": "**Final answer:** "}), breadth=2)
    best = agent.bfs("problem")
    assert agent.best_path(best) == [agent.state.tree.best().state] == ["**Final answer:** t1"]
    assert all(thought.parent_id != best.thought_id for thought in agent.thoughts.values())


@pytest.mark.parametrize("depth_limit", [1, 3])
def test_none_when_all_are_pruned(depth_limit):
    assert TreeOfThoughtsAgent(lambda prompt: "0.1", depth_limit=depth_limit).bfs("problem") is None
