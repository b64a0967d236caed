"""The gate: what a coding agent edited, and what to tell it when it stops."""
