"""Reviews code: a panel's claims become one list of placed, voted findings.

`operation` runs a review, whose steps are these folders, in order: `scope` (what to review),
`prompting` (what each reviewer is sent), `parsing` (replies into claims), `placement` (claims onto
lines), `merge` (claims into findings, with votes), `findings` (storing and tracking them) and
`output` (gates and CI formats).

`project_findings` is how a user lists and acts on the stored findings afterwards.

API: `claim`, `commit_hook`, `operation`, `project_findings`, `reviewers`.
"""
