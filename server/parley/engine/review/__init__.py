"""Reviews: many reviewers' claims become one list of placed, voted findings."""
