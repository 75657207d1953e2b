version: "0.1"
description: Explores, plans, implements, tests and reviews a change, with one round of repair.

# Code and its tests may quote anything, so these agents keep only their cards' own guardrails.
guardrails: []

nodes:
  explore:
    agent: explore
    task: |
      Find the code that this goal touches, its callers and its tests, and how the project runs those tests.

      The goal: {{ inputs.message }}

  build:
    type: loop
    max_rounds: 2
    until: implement.failed == 0 and not implement.no_ship and qa.output.verdict != "fail" and not review.no_ship
    writes: output.review
    nodes:
      plan:
        agent: planner
        evidence: [explore, implement, qa, review]
        writes: output.plan
        task: |
          {{ "Plan this goal." if round == 1 else "A first attempt at this goal fell short, as the runs below show.
          Its changes are in your files. Those marked unlanded reach the repo only with a repair that passes their check
          too, so give each repair a scope that lets it. Plan only the repairs." }}
          Plan no testing or review of the whole: those follow anyway.

          The goal: {{ inputs.message }}

      implement:
        type: factory
        tasks: "{{ plan.output.tasks }}"
        on_failure: continue

      qa:
        agent: qa
        evidence: [implement]
        writes: output.qa
        task: |
          Find out whether this goal is now met, and whether the project's tests still pass.

          The goal: {{ inputs.message }}

      review:
        agent: oracle
        evidence: [implement, qa]
        task: |
          Review the changes that were made for this goal.

          The goal: {{ inputs.message }}
    edges:
      - { from: plan, to: implement }
      # Also after a no_ship, a not_done or a fail, so that the repair has something to go on.
      - { from: implement, to: qa, when: true }
      - { from: qa, to: review, when: true }

edges:
  - { from: explore, to: build }
