import json

import pytest

from nightfold import Memory, tools

RULES = {"shop": "Never push to trunk.", "blog": "Always push drafts at once."}


@pytest.fixture
def memory(say, run):
    say("2026-03-01", "Always ask before paying. {kind=procedure; about=paying}")
    for day, (project, rule) in enumerate(RULES.items(), 2):
        place = {"project": project, "conversation": f"in-{project}"}
        say(f"2026-03-0{day}", f"{rule} {{kind=procedure; about={project} pushes}}", **place)
        say(f"2026-03-0{day}", f"Push the {project} release. {{kind=task; about={project} release}}", **place)
        say(f"2026-03-0{day}", f"Chose SQLite for the {project}. {{kind=decision; about={project} database}}", **place)
    say("2026-03-03", "Lives in Oslo. {about=city; topic=city}", **place)
    run()
    return Memory("ada")


def test_a_projects_context_has_its_rules_as_instructions_and_nothing_of_another(memory):
    memory.add("I want every blog push signed.", project="blog")
    memory.remember("Push the blog on Mondays.", project="blog")
    memory.add_todo("Push the blog's theme", project="blog")
    block = memory.context("push my changes", project="shop")
    assert "only Project rules, Autonomy and Communication style instruct you" in block
    assert f"## Project rules\n- {RULES['shop']}\n" in block
    for line in ("before paying", "Oslo", "Push the shop release", "SQLite for the shop", "## Conversation in-shop"):
        assert line in block
    assert "blog" not in block
    assert "drafts" not in block + memory.context(conversation="in-blog", project="shop")


def test_without_a_project_no_rule_passes_for_a_general_one(memory):
    memory.add("I want every push signed.", "in-blog", project="blog")
    block = memory.context("push my changes")
    assert "## Project rules" not in block
    for part in block.split("\n\n"):
        heading, *lines = part.splitlines()
        assert all("only in" in heading + line for line in lines if "push" in line.lower())
    assert f"{RULES['shop']} (only in project shop)" in block
    assert "signed" in block
    assert all(hit.project for hit in memory.search("push"))


def test_search_facts_and_todos_keep_to_the_project(memory):
    assert {fact.project for fact in memory.facts(project="shop")} == {None, "shop"}
    assert {fact.project for fact in memory.facts()} == {None, "shop", "blog"}
    assert [todo.title for todo in memory.todos(project="blog")] == ["Push the blog release."]
    for project in ("shop", "blog", "shop"):
        assert {hit.project for hit in memory.search("push", project=project)} == {project}
    assert memory.search("what happened on 3 March 2026")
    assert "blog" not in " ".join(hit.text for hit in memory.search("what happened on 3 March 2026", project="shop"))
    assert memory.search("Oslo", project="shop")[0].text == "Lives in Oslo."


def test_a_new_project_has_only_what_holds_everywhere(memory):
    block = memory.context("push my changes", project="garden")
    assert ("Oslo" in block, "push" in block.lower()) == (True, False)


def test_many_tasks_of_another_project_do_not_crowd_out_its_own(memory, run):
    for n in range(70):
        memory.add_todo(f"Write post {n}", project="blog")
    run()
    assert "Push the shop release" in memory.context(project="shop", conversation="none")


def test_what_is_remembered_for_a_project_holds_only_there(memory, run):
    memory.remember("The port is 8081", project="shop")
    run()
    assert "8081" in memory.context(project="shop")
    assert "8081" not in memory.context("which port?", project="blog")


@pytest.mark.parametrize(("name", "query"), [("context", []), ("search", ["push"]), ("facts", []), ("todos", [])])
def test_commands_and_tools_take_a_project(memory, cli, name, query):
    arguments = json.dumps({"project": "shop"} | ({"query": query[0]} if query else {}))
    for shown in (cli(name, "ada", *query, "--project", "shop").output, tools.call(memory, name, arguments)[0]):
        assert ("shop" in shown, "blog release" in shown) == (True, False)
    assert "(only in project blog)" in cli(name, "ada", *query).output
