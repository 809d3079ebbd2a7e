"""Step 4: places each claim on the lines of the code that it quotes.

`claim_placer` does that with `quote_search`, which tries `misquotes` if there is no exact match.
`masked_file` handles quotes with a masked secret, and `replacements` fits a suggested fix.
"""
