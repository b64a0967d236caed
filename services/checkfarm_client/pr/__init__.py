"""A pull request's verdict: its drafts, its files, and what GitHub is told."""
