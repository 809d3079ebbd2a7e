"""Step 2: decides what each reviewer is sent, and tracks what it has read.

`plan` leaves out what is in the `cache`, renders the rest as `excerpts`, packs those into
`batches`, and builds their `prompts`. While the review runs, `concurrency` limits the prompts in
flight, and `coverage` records who finished what. `verification` has the prompts of `--verify`.
"""
