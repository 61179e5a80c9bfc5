"""The parts of a prompt that a route chooses. `routing.prompts` replaces any of them."""

from fleet.model.routes import Role, Tier, Workflow

WORKFLOWS = {
    Workflow.EMBRACE: "Take this through its whole life: study what exists, settle the scope, build it, then check "
    "the result against the request.",
    Workflow.MULTI: "Work out two or three independent solutions, weigh them against each other, and build the one "
    "that survives. Say why the others lost.",
    Workflow.PARALLEL: "Cut the work into packages that do not touch the same files. Finish each one on its own, "
    "then check that they work together.",
    Workflow.SPEC: "Write a specification: the behaviour, the limits, what is left out, and criteria that a test "
    "could check.",
    Workflow.SECURITY: "Follow untrusted input to where it is used. Close the weaknesses that you can confirm, each "
    "with a test, and list those that you only suspect.",
    Workflow.TDD: "Write a test first and watch it fail for the right reason. Then write the least code that passes "
    "it, and tidy up.",
    Workflow.DEBUG: "Reproduce the fault before you change anything. Find its cause and fix that, not the symptom. "
    "Add a test that fails without your fix.",
    Workflow.DESIGN_UI_UX: "Start from what the user is trying to do. Build it from the project's own components, "
    "with its empty, loading and error states, and keep it usable by keyboard.",
    Workflow.PRD: "Write product requirements: the problem, who has it, what must be true afterwards, and how "
    "success is measured.",
    Workflow.BRAINSTORM: "Collect ideas that really differ, unlikely ones too. Then rank the best few by benefit and "
    "cost.",
    Workflow.DECK: "Write slides, divided by `---` lines, with one point on each and the conclusion first.",
    Workflow.DOCS: "Change the documentation. Check each statement and example against the code, and rewrite what "
    "is outdated rather than adding to it.",
    Workflow.DISCOVER: "Find the answer in the code and its history. Give it first, then the evidence by file and "
    "line, and say what you could not establish.",
    Workflow.REVIEW: "Review the code in question. List the findings by severity, each with its file, its line and a "
    "case that shows it.",
    Workflow.DEBATE: "Make the strongest case for each option in this codebase. Recommend one, and say what would "
    "change your mind.",
    Workflow.DEVELOP: "Build what is asked and no more, in the style of the code around it, with tests for the new "
    "behaviour.",
    Workflow.PLAN: "Write a plan: the goal as you understand it, the open questions, and small steps in order, each "
    "with its files and its check.",
    Workflow.QUICK: "Make the smallest change that does it, and leave everything else alone.",
}

ROLES = {
    Role.BACKEND: "Work as a backend developer: mind the data, the error paths and the callers that exist.",
    Role.FRONTEND: "Work as a frontend developer: mind accessibility, small screens and the existing components.",
    Role.TESTER: "Work as a tester: test behaviour and its edges, and make sure that each test can fail.",
    Role.RESEARCHER: "Work as a researcher: go to the source, and keep what you saw apart from what you infer.",
    Role.REVIEWER: "Work as a reviewer: correctness and security come before style, and each finding needs proof.",
    Role.DEVOPS: "Work as a DevOps engineer: keep it repeatable and free of secrets, and deploy nothing from here.",
}

TIERS = {
    Tier.QUICK: "This is a small job.\n1. Make the change.\n2. Run the nearest check.",
    Tier.STANDARD: "1. Make a short plan.\n2. For a change of behaviour, write a failing test, then make it pass.\n"
    "3. Review your own diff.",
    Tier.HEAVY: "This is a large job.\n1. Weigh the possible designs, and note your choice and assumptions.\n"
    "2. Make a full plan.\n3. Carry it out in small steps, each with its tests.\n4. Review the whole diff.",
    Tier.VAULT: "This is about knowledge to keep.\n1. See what the repository's docs say already.\n"
    "2. Record what is missing there, where the next reader will look.",
    Tier.LEARN: "This says that a task was routed wrongly. You cannot change routes: note which task and which "
    "route it means, and point to `autospec-fleet route correct`.",
    Tier.NONE: "The task may ask for no work at all. If you find a clear request, do it; otherwise change nothing, "
    "and say what you would need to know.",
}

PARTS = {
    f"{name}:{value}": text
    for name, table in (("workflow", WORKFLOWS), ("role", ROLES), ("tier", TIERS))
    for value, text in table.items()
}
